"""Error bounds of the vector functions, in units of the precision's epsilon."""

import numpy as np
import pytest

from smallnet.jit.buffers import Buffer
from smallnet.jit.compiler import Kernel
from smallnet.jit.flow import loop
from smallnet.jit.target import Target
from smallnet.jit.trace import lanes
from smallnet.kernels import maths

pytestmark = pytest.mark.parametrize("precision", ["float32", "float64"])


def apply(function, values, precision):
    def source(address, count):
        buffer = Buffer.at(address)
        for place in loop(0, count, lanes()):
            buffer[place] = function(buffer[place])

    kernel, padded = Kernel(source, Target.host(precision)), np.r_[values, np.ones(16)].astype(precision)
    kernel.run(padded.ctypes.data, len(values))
    return padded[: len(values)]


def both_signs(largest):
    sizes = np.r_[np.geomspace(1e-30, largest, 50_000), np.linspace(1e-3, min(largest, 12), 150_000)]
    return np.r_[sizes, -sizes]


@pytest.mark.parametrize(
    ("function", "exact", "bound"),
    [
        (maths.exp, np.exp, 1.5),
        (maths.expm1, np.expm1, 2.5),
        (maths.log, np.log, 2.5),
        (maths.tanh, np.tanh, 4),
        (maths.sigmoid, lambda x: 1 / (1 + np.exp(-x)), 2.5),
    ],
    ids=["exp", "expm1", "log", "tanh", "sigmoid"],
)
def test_relative_error(cpu, precision, function, exact, bound):
    info = np.finfo(precision)
    if function is maths.log:
        x = np.r_[np.geomspace(info.tiny * 2, info.max / 2, 100_000), np.linspace(0.5, 2, 100_000)]
    else:
        x = both_signs(1e30 if function is maths.tanh else -np.log(info.tiny) - 1)
    x = x.astype(precision)
    expected = exact(x.astype(np.longdouble))
    assert (np.abs(apply(function, x, precision) - expected) <= bound * info.eps * np.abs(expected)).all()


def test_special_values(precision):
    x = np.array([np.nan, np.inf, -np.inf, 0, -1e30])
    np.testing.assert_array_equal(apply(maths.tanh, x, precision), [np.nan, 1, -1, 0, -1])
    np.testing.assert_array_equal(apply(maths.log, x, precision), [np.nan, np.inf, np.nan, -np.inf, np.nan])
    np.testing.assert_array_equal(apply(maths.sigmoid, x, precision), [np.nan, 1, 0, 0.5, 0])
    powers = apply(maths.exp, x, precision)
    np.testing.assert_array_equal(powers[[0, 2, 3, 4]], [np.nan, 0, 1, 0])
    assert powers[1] > np.finfo(precision).max / 2


def test_tanh_stays_within_one(precision):
    assert np.abs(apply(maths.tanh, both_signs(50), precision)).max() == 1


def test_denormals_are_flushed_inside_a_kernel_and_not_after_it(precision):
    smallest = np.finfo(precision).tiny
    assert apply(lambda x: x * 0.25, [smallest], precision)[0] == 0
    assert (np.array([smallest]) * 0.25).tobytes() != bytes(smallest.nbytes)
