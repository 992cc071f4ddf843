"""The one matrix product."""

from collections.abc import Callable, Iterator
from typing import TypeAlias

from smallnet.jit.flow import Variable, loop
from smallnet.jit.trace import current, lanes
from smallnet.jit.values import Index, Operand, Value

Accessor: TypeAlias = Callable[[Index, Index], Value]
Results: TypeAlias = Iterator[tuple[Index, Index, Value]]

_SUMS_IN_FLIGHT = 8  # two multiply-add units, four cycles each


def matmul(
    rows: int,
    columns: Index,
    depth: Index,
    left: Accessor,
    right: Accessor,
    start: Callable[[Index, Index], Operand] = lambda row, column: 0,
) -> Results:
    """Yield (i, j, start(i, j) + Σₖ left(i, k)·right(k, j)) while it is still in a register.

    `j` steps a vector at a time, so `columns` is a multiple of the lane count. Whatever the caller's
    loop body does with the result is fused into the product. The order of each sum depends on
    neither `j` nor `columns`: a sample gets the same bits wherever it stands in a block.
    """
    # With few rows, each sum is split into interleaved parts, or every step would wait for the last.
    parts = max(1, _SUMS_IN_FLIGHT // (2 * rows)) if isinstance(depth, int) and depth >= 16 else 1
    for column, width in _column_tiles(columns):
        for row, height in _even_tiles(rows, _tile_height(width)):
            down, across = [row + i for i in range(height)], [column + j * lanes() for j in range(width)]
            sums = [[[Variable(0 if part else start(i, j)) for j in across] for i in down] for part in range(parts)]
            for part, k in _interleaved(depth, parts):
                vectors = [right(k, j) for j in across]
                for i, totals in zip(down, sums[part], strict=True):
                    factor = left(i, k)
                    for total, vector in zip(totals, vectors, strict=True):
                        total.add(factor * vector)
            for i, first, *others in zip(down, *sums, strict=True):
                for n, j in enumerate(across):
                    yield i, j, sum((other[n].value for other in others), first[n].value)


def _tile_height(width: int) -> int:
    """Three quarters of the registers hold sums, and the rest hold operands."""
    return min(12, current().target.cpu.registers * 3 // 4 // width)


def _column_tiles(columns: Index) -> Iterator[tuple[Index, int]]:
    """(first column, width in vectors): pairs of vectors, and what an odd count leaves."""
    pair = 2 * lanes()
    paired = columns - columns % pair
    last = 1
    if isinstance(paired, int) and 0 < paired < columns:
        paired, last = paired - pair, 3
    for column in loop(0, paired, pair):
        yield column, 2
    for column in loop(paired, columns, last * lanes()):
        yield column, last


def _even_tiles(size: int, most: int) -> Iterator[tuple[Index, int]]:
    """(start, length) of the fewest tiles that cover `size`, as equal as can be: a sliver runs slowly."""
    count = -(-size // most)
    length, longer = divmod(size, count)
    split = longer * (length + 1)
    for first, stop, step in (0, split, length + 1), (split, size, length):
        for start in loop(first, stop, step):
            yield start, step


def _interleaved(depth: Index, parts: int) -> Iterator[tuple[int, Index]]:
    """(k mod parts, k) for every k below `depth`."""
    rest = depth % parts if isinstance(depth, int) else 0
    for k in loop(0, depth - rest, parts):
        for part in range(parts):
            yield part, k + part
    for part in range(rest):
        yield part, depth - rest + part
