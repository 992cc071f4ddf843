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
from smallnet.jit.trace import BOOLEAN, INDEX, INT32, VOID, Type, current, emit
from smallnet.jit.values import Index, Value, call, constant, instruction

_SPINS_BEFORE_CLAIMING = 16  # looking at another's claim takes its cache line away, so give it a moment
_SPINS_BEFORE_YIELDING = 2000  # some 50 µs
_WORDS_APART = 16  # two cache lines, because CPUs fetch lines in pairs
_CLAIMED, _DONE = 0, 1


class Team:
    """Inside a kernel: `board[share]` counts the phases for which that share is claimed, and done.

    A thread that works alone is given the address 0 for a board.
    """

    def __init__(self, board: Value, thread: Value, size: int) -> None:
        self._board, self._together = Buffer.at(board, (2, _WORDS_APART), INDEX), board.differs(0)
        self._thread, self.size = thread, size
        self._phase = Variable(0, INDEX)

    def shares(self) -> Iterator[Index]:
        """Run the loop's body once for each share, on whichever thread, and wait until all are done."""
        if self.size == 1:
            yield 0
            return
        for turn in loop(0, self.size):
            share = (self._thread + turn) % self.size
            mine = Variable(constant(1, BOOLEAN))
            with when(self._together):
                mine.set(self._claim_or_wait(share))
            with when(mine.value):
                yield share
                with when(self._together):
                    emit(f"store atomic {self._phase.value + 1}, {self._board.locate((share, _DONE))} release, align 8")
        self._phase.add(1)

    def _claim_or_wait(self, share: Value) -> Value:
        """True once this thread has claimed the share, or false once another has finished it."""
        phase, claim, done = self._phase.value, *(self._board.locate((share, word)) for word in (_CLAIMED, _DONE))
        claimed, spins = Variable(constant(0, BOOLEAN)), Variable(0, INDEX)
        with while_(lambda: claimed.value.equals(0) & (_peek(done) <= phase)):
            its_time = share.equals(self._thread) | spins.value.equals(_SPINS_BEFORE_CLAIMING)
            with when(its_time), when(_peek(claim).equals(phase)):
                claimed.set(_swap(claim, phase, phase + 1))
            with when(claimed.value.equals(0)):
                _pause()
                spins.add(1)
                with when(spins.value > _SPINS_BEFORE_YIELDING):
                    call(GIVE_UP_CORE, INT32)
        return claimed.value


def _peek(word: Value) -> Value:
    return instruction(INDEX, f"load atomic i64, {word} acquire, align 8")


def _swap(word: Value, old: Value, new: Value) -> Value:
    """Whether this thread was the one to change `old` to `new`."""
    outcome = instruction(Type("{i64, i1}"), f"cmpxchg {word}, {old}, {new} acq_rel acquire")
    return instruction(BOOLEAN, f"extractvalue {outcome}, 1")


def _pause() -> None:
    if current().target.cpu.is_x86:
        call("llvm.x86.sse2.pause", VOID)
    else:
        call("llvm.aarch64.hint", VOID, constant(1, INT32))  # the YIELD instruction


def run_team(kernel: Kernel, size: int, together: bool, job: Pinned, *arguments: int) -> int:
    """Call `kernel(board, thread, job, *arguments)` as thread 0, and if `together` invite helpers.

    All shares are done on return. A late helper still walks through the phases and finds that out,
    so outside a share the kernel may depend only on memory that nobody changes.
    """
    if not together:
        return kernel.run(0, 0, job.address, *arguments)
    board = Pinned.zeros((size, 2, _WORDS_APART), np.int64)

    def join(thread: int) -> int:
        return kernel.run(board.address, thread, job.address, *arguments)

    try:
        offer_to_helpers([functools.partial(join, thread) for thread in range(1, size)])
    finally:  # after Ctrl-C too, or a helper would go on alone and change the weights later
        result = kernel.run(board.address, 0, job.address, *arguments)
    return result
