"""The code for CPUs that may not be here: full-width multiply-adds, with the sums held in registers."""

import re

import pytest

import smallnet as sn
from smallnet.engine.backward import gradient_source
from smallnet.engine.forward import prediction_source
from smallnet.engine.order import fill_order
from smallnet.engine.plan import plan_for
from smallnet.engine.steps import steps_source
from smallnet.jit.compiler import assembly
from smallnet.jit.target import Cpu, Target
from smallnet.losses import CrossEntropy

X86, ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
# The CPU, its lanes in float32, its multiply-add, how many of them a full tile has, and its floating-point mode.
MACHINES = {
    "avx512": (Cpu.describe(X86, "skylake-avx512", "+avx,+avx512f"), 16, r"vfmadd\d+p[sd]\s.*%zmm", 24, "ldmxcsr"),
    "avx2": (Cpu.describe(X86, "haswell", "+avx,+avx2,-avx512f"), 8, r"vfmadd\d+p[sd]\s.*%ymm", 12, "ldmxcsr"),
    "neon": (Cpu.describe(ARM, "neoverse-n1", "+neon"), 4, r"fmla\s+v\d+\.(4s|2d)", 24, "msr\tFPCR"),
}
SPILL = r"\tv.*%rsp|\t(ld|st)\w+\tq.*\[sp"  # a vector instruction that touches the stack
LAYERS = sn.Dense(48, "tanh"), sn.Dropout(0.1), sn.Dense(48, "relu"), sn.Dense(3)


def innermost_loops(code):
    return [body for label, body in re.findall(r"(?s)\n(\.LBB\w+):(.*?)(?=\n\.L)", code) if f"{label}\n" in body + "\n"]


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("machine", MACHINES)
def test_machine_code(machine, precision):
    cpu, lanes, multiply_add, tile, set_mode = MACHINES[machine]
    target = Target(cpu, precision)
    assert target.lanes == (lanes if precision == "float32" else lanes // 2)
    plan = plan_for(LAYERS, (48,), target)
    sources = prediction_source(plan, "softmax"), gradient_source(plan, CrossEntropy), steps_source(sn.Adam, 2)
    predict, gradient, steps = (assembly(source, target) for source in sources)

    for code, products in (predict, 2), (gradient, 5):
        tiles = [body for body in innermost_loops(code) if len(re.findall(multiply_add, body)) == tile]
        assert sum(not re.search(SPILL, body) for body in tiles) >= products
    for code in predict, gradient, steps:
        assert code.count(set_mode) == 2
        assert not re.search(r"\b(exp|log|tanh)f?\b", code)  # no scalar calls to the C library
    assert re.search(multiply_add, steps)
    assert re.search(r"pause|\byield", steps)
    assert re.search(r"vpmulld|mul\s+v\d+\.4s", assembly(fill_order, Target(cpu, "float32")))
