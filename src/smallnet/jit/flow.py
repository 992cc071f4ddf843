"""Loops, branches and variables inside a kernel. Python's own `for` and `if` act while tracing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from smallnet.jit.trace import INDEX, Type, current, emit
from smallnet.jit.values import Index, Operand, Value, coerce, instruction, splat


class Variable:
    """A value that changes from one pass of a loop to the next. LLVM keeps it in a register."""

    def __init__(self, start: Operand, type_: Type | None = None) -> None:
        trace = current()
        self._type = type_ or (start if isinstance(start, Value) else splat(start)).type
        self._slot = f"%{trace.new_name()}"
        trace.prologue.append(f"{self._slot} = alloca {self._type}")
        self.set(start)

    @property
    def value(self) -> Value:
        return instruction(self._type, f"load {self._type}, ptr {self._slot}")

    def set(self, value: Operand) -> None:
        emit(f"store {coerce(value, self._type)}, ptr {self._slot}")

    def add(self, term: Operand) -> None:
        self.set(self.value + term)


@contextmanager
def _branch(condition: Value, repeat_from: str | None = None) -> Iterator[None]:
    inside, after = current().new_name(), current().new_name()
    emit(f"br {condition}, label %{inside}, label %{after}\n{inside}:")
    yield
    emit(f"br label %{repeat_from or after}\n{after}:")


def _label() -> str:
    name = current().new_name()
    emit(f"br label %{name}\n{name}:")
    return name


@contextmanager
def when(condition: Value) -> Iterator[None]:
    """The kernel runs the body only if the scalar `condition` holds."""
    with _branch(condition):
        yield


@contextmanager
def while_(condition: Callable[[], Value]) -> Iterator[None]:
    """The kernel repeats the body for as long as `condition()` holds."""
    top = _label()
    with _branch(condition(), repeat_from=top):
        yield


def loop(start: Index, stop: Index, step: int = 1) -> Iterator[Index]:
    """Like `range`, but it stays a loop in the kernel, where `range` would unroll."""
    if isinstance(start, int) and isinstance(stop, int) and stop - start <= step:
        yield from range(start, stop, step)
        return
    counter = Variable(start, INDEX)
    with when(counter.value < stop):  # testing at the bottom saves a jump in each pass
        top, after = _label(), current().new_name()
        yield counter.value
        counter.add(step)
        emit(f"br {counter.value < stop}, label %{top}, label %{after}\n{after}:")
