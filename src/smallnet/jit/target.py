"""The CPU and the precision that a kernel is compiled for."""

import functools
import os
import sys
import threading
from dataclasses import dataclass
from typing import Literal

from llvmlite import binding as llvm

Precision = Literal["float32", "float64"]
CACHE_LINE_BYTES = 64

# LLVM has global state. A child process must not inherit it half-changed, or with the lock held.
llvm_lock = threading.RLock()
if sys.platform != "win32":
    os.register_at_fork(before=llvm_lock.acquire, after_in_parent=llvm_lock.release, after_in_child=llvm_lock.release)


@dataclass(frozen=True)
class Cpu:
    """An instruction set as LLVM names it, and the vector registers that kernels plan for."""

    triple: str
    name: str
    features: str
    vector_bytes: int
    registers: int

    @classmethod
    def describe(cls, triple: str, name: str, features: str) -> "Cpu":
        enabled = features.split(",")
        if "+avx512f" in enabled:
            return cls(triple, name, features, vector_bytes=64, registers=32)
        if "+avx" in enabled:
            return cls(triple, name, features, vector_bytes=32, registers=16)
        return cls(triple, name, features, vector_bytes=16, registers=16 if triple.startswith("x86") else 32)

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86")


@functools.cache
def host_cpu() -> Cpu:
    with llvm_lock:
        return Cpu.describe(llvm.get_process_triple(), llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())


@dataclass(frozen=True)
class Target:
    cpu: Cpu
    precision: Precision

    @classmethod
    def host(cls, precision: Precision) -> "Target":
        return cls(host_cpu(), precision)

    @property
    def itemsize(self) -> int:
        return 4 if self.precision == "float32" else 8

    @property
    def lanes(self) -> int:
        """Numbers in one vector."""
        return self.cpu.vector_bytes // self.itemsize

    @property
    def line(self) -> int:
        """Numbers in one cache line: always a whole number of vectors."""
        return CACHE_LINE_BYTES // self.itemsize


def round_up(size: int, multiple: int) -> int:
    return -(-size // multiple) * multiple


def spread_stride(size: int, target: Target) -> int:
    """A row length of at least `size` that is an odd number of cache lines.

    The items of a column then fall in all of the cache's sets. With a power of two they crowd into a few.
    """
    return (-(-size // target.line) | 1) * target.line
