"""Everything that training changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from smallnet.engine.plan import Plan
from smallnet.errors import InputError, check_choice, check_count, check_number
from smallnet.jit.memory import Array, Pinned
from smallnet.solvers import SOLVERS, Solver


@dataclass
class State:
    plan: Plan
    key: int  # 32 bits, from which every epoch's order and noise follow
    parameters: Pinned
    counters: Pinned  # the solver's steps, and the network's epochs
    moments: Pinned
    solver: type[Solver] | None = None
    memory: dict[str, list[float]] = field(default_factory=dict)  # what a full-batch solver keeps between fits

    @classmethod
    def blank(cls, plan: Plan, key: int) -> "State":
        precision = plan.target.precision
        parameters, moments = Pinned.zeros((plan.size,), precision), Pinned.zeros((0, plan.size), precision)
        return cls(plan, key, parameters, Pinned.zeros((2,), np.int64), moments)

    @classmethod
    def restore(cls, plan: Plan, description: Mapping[str, Any], arrays: Mapping[str, Array]) -> "State":
        """The reverse of `describe` and `named_arrays`. It trusts none of the values."""
        state = cls.blank(plan, check_count("key", description["key"], 0, 2**32 - 1))
        if description["solver"] is not None:
            state.use_solver(type(SOLVERS[check_choice("solver", description["solver"], SOLVERS)]))
        for name, numbers in description["memory"].items():
            state.memory[name] = [check_number(name, number) for number in numbers]
        steps, epochs = description["steps"], description["epochs"]
        state.counters.array[:] = check_count("steps", steps, 0, 2**62), check_count("epochs", epochs, 0, 2**31)
        views = state.named_arrays()
        for name in sorted(views.keys() | arrays.keys()):
            found, wanted = (
                f"{each[name].dtype} {each[name].shape}" if name in each else "absent" for each in (arrays, views)
            )
            if found != wanted:
                raise InputError(f"the array {name!r} is {found}, and should be {wanted}.")
            views[name][...] = arrays[name]
        return state

    def describe(self) -> dict[str, Any]:
        inputs, solver = list(self.plan.shapes[0]), self.solver and self.solver.name
        progress = {"steps": self.steps, "epochs": self.epochs, "memory": dict(self.memory)}
        return {"inputs": inputs, "key": self.key, "solver": solver, **progress}

    @property
    def steps(self) -> int:
        return int(self.counters.array[0])

    @property
    def epochs(self) -> int:
        return int(self.counters.array[1])

    def use_solver(self, solver: type[Solver] | None) -> None:
        """Carry on with the same kind of solver, or start another from rest."""
        if solver is not self.solver:
            moments = Pinned.zeros((solver.moments if solver else 0, self.plan.size), self.plan.target.precision)
            self.solver, self.moments, self.counters.array[0] = solver, moments, 0
            self.memory = {}

    def named_arrays(self) -> dict[str, Array]:
        """Views of the weights and the solver's moments, free of this CPU's layout: "0.bias", "0.bias.moment1"."""
        vectors = {"": self.parameters.array} | {f".moment{n}": row for n, row in enumerate(self.moments.array, 1)}
        return {
            f"{slot.layer}.{slot.parameter.name}{suffix}": view
            for suffix, vector in vectors.items()
            for slot, view in zip(self.plan.slots, self.plan.views(vector), strict=True)
        }

    def set_weights(self, weights: Sequence[Array]) -> None:
        for view, values in zip(self.plan.views(self.parameters.array), weights, strict=True):
            view[...] = values

    def is_finite(self) -> bool:
        return bool(np.isfinite(self.parameters.array).all() and np.isfinite(self.moments.array).all())

    def assign(self, other: "State") -> None:
        """Take on the values of another state of the same plan. The parameters stay at their address."""
        self.use_solver(other.solver)
        self.parameters.array[:] = other.parameters.array
        self.moments.array[:] = other.moments.array
        self.counters.array[:] = other.counters.array
        self.memory = dict(other.memory)

    def copy(self) -> "State":
        twin = State.blank(self.plan, self.key)
        twin.assign(self)
        return twin
