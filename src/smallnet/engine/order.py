"""The order in which training visits rows, made a piece at a time so that it takes no memory."""

import functools

from smallnet.jit.buffers import Buffer
from smallnet.jit.compiler import CACHED_KERNELS, Kernel
from smallnet.jit.flow import Variable, loop, when, while_
from smallnet.jit.target import Cpu, Target
from smallnet.jit.trace import INDEX, INT32, lanes
from smallnet.jit.values import Value, at_most, lane_numbers
from smallnet.kernels.random import Permutation, derive


def fill_order(order: Value, count: Value, start: Value, epoch: Value, rows: Value, key: Value, shuffle: Value) -> None:
    """Write the next `count` rows to visit, from place `start` of `epoch` on. May write a vector more."""
    target = Buffer.at(order, element=INT32)
    written, position, epochs = Variable(0, INDEX), Variable(start), Variable(epoch)
    with while_(lambda: written.value < count):
        permutation = Permutation(rows, derive(key.to(INT32), 2 * epochs.value))  # odd counters key the dropout
        length = at_most(rows - position.value, count - written.value)
        for offset in loop(0, length, lanes()):
            places = at_most(lane_numbers() + (position.value + offset).to(INT32), (rows - 1).to(INT32))
            target[written.value + offset] = places
            with when(shuffle > 0):
                target[written.value + offset] = permutation[places]
        written.add(length)
        position.set(0)
        epochs.add(1)


@functools.lru_cache(maxsize=CACHED_KERNELS)
def order_kernel(cpu: Cpu) -> Kernel:
    return Kernel(fill_order, Target(cpu, "float32"))
