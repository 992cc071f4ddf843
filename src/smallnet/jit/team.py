"""Several threads in one kernel.

The work comes in phases, and each phase in a fixed number of shares. A thread takes its own share,
then any that nobody has claimed, and waits only for shares that are under way. So a thread that is
late, or that the system has put aside, holds up no one, and the result depends on the number of
shares but never on who ran them.
"""

import functools
from collections.abc import Iterator

import numpy as np

from smallnet.jit.buffers import Buffer
from smallnet.jit.compiler import GIVE_UP_CORE, Kernel
from smallnet.jit.flow import Variable, loop, when, while_
from smallnet.jit.memory import Pinned
from smallnet.jit.threads import offer_to_helpers
from smallnet.jit.trace import INDEX, INT32, Type, current, emit
from smallnet.jit.values import Index, Value, call, constant, instruction

_SPINS_BEFORE_YIELDING = 2000  # some 50 µs
_WORDS_APART = 16  # two cache lines, because CPUs fetch lines in pairs
_CLAIMED, _DONE = 0, 1


class Team:
    """Inside a kernel: `board[share]` counts the phases for which that share is claimed, and done."""

    def __init__(self, board: Value, thread: Value, size: int) -> None:
        self._board = Buffer.at(board, (2, _WORDS_APART), INDEX)
        self._thread, self.size = thread, size
        self._phase = Variable(0, INDEX)

    def shares(self) -> Iterator[Index]:
        """Run the loop's body once for each share, on whichever thread, and wait until all are done."""
        if self.size == 1:
            yield 0
            return
        phase = self._phase.value
        for turn in loop(0, self.size):
            share = (self._thread + turn) % self.size
            done = self._board.locate((share, _DONE))
            patience = Variable(0, INDEX)
            with while_(lambda: _peek(done) <= phase):  # noqa: B023 (called at once)
                # Looking at another's claim takes its cache line away, so give it a moment first.
                with when(share.equals(self._thread) | (patience.value & 31).equals(31)):
                    claim = self._board.locate((share, _CLAIMED))
                    with when(_peek(claim).equals(phase)), when(_swap(claim, phase, phase + 1)):
                        yield share
                        emit(f"store atomic {phase + 1}, {done} release, align 8")
                with when(_peek(done) <= phase):
                    _wait(patience)
        self._phase.add(1)


def _peek(word: Value) -> Value:
    return instruction(INDEX, f"load atomic i64, {word} acquire, align 8")


def _swap(word: Value, old: Value, new: Value) -> Value:
    """Whether this thread was the one to change `old` to `new`."""
    outcome = instruction(Type("{i64, i1}"), f"cmpxchg {word}, {old}, {new} acq_rel acquire")
    return instruction(Type("i1"), f"extractvalue {outcome}, 1")


def _wait(patience: Variable) -> None:
    patience.add(1)
    if current().target.cpu.is_x86:
        call("llvm.x86.sse2.pause", Type("void"))
    else:
        call("llvm.aarch64.hint", Type("void"), constant(1, INT32))  # the YIELD instruction
    with when(patience.value > _SPINS_BEFORE_YIELDING):
        call(GIVE_UP_CORE, INT32)


def run_team(kernel: Kernel, size: int, job: Pinned, *arguments: int) -> int:
    """Call `kernel(board, thread, job, *arguments)` as thread 0, with helpers if any are free.

    All shares are done on return. A late helper still walks through the phases and finds that out,
    so outside a share the kernel may depend only on memory that nobody changes.
    """
    board = Pinned.zeros((size, 2, _WORDS_APART), np.int64)

    def join(thread: int) -> int:
        return kernel.run(board.address, thread, job.address, *arguments)

    try:
        offer_to_helpers([functools.partial(join, thread) for thread in range(1, size)])
    finally:  # after Ctrl-C too, or a helper would go on alone and change the weights later
        result = join(0)
    return result
