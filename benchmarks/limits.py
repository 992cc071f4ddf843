"""Memory, a busy machine and Ctrl-C. Each figure is measured in a process of its own. Linux only."""

import argparse
import functools
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
from common import Case, race
from train import CASES

import smallnet as sn


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def training_memory() -> None:
    x = np.random.default_rng(0).standard_normal((10_000_000, 20))
    y, before = x[:, 0].copy(), resident_mb()
    network = sn.Network([sn.Dense(64, "relu"), sn.Dense(64, "relu"), sn.Dense(1)])
    for batch_size in 256, None:
        network.fit(x, y, batch_size=batch_size, epochs=1)
    peak, copy = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6, (x.size + y.size) * 4 / 1e6
    print(f"Training on 10,000,000 × 20 float64: one float32 copy ({copy:.0f} MB) + {peak - before - copy:.0f} MB")


def many_shapes() -> None:
    x, marks = np.ones((40, 3), np.float32), []
    for number in range(1, 1001):
        network = sn.Network([sn.Dense(1 + number % 40, "relu"), sn.Dense(1 + number // 40, "relu"), sn.Dense(1)])
        network.fit(x, x[:, 0], epochs=1)
        network.predict(x)
        if number % 250 == 0:
            marks.append(f"{resident_mb():.0f}")
    print(f"Resident after 250, 500, 750 and 1,000 fits of different shapes: {', '.join(marks)} MB")


def busy_machine() -> None:
    spin = "import os; os.sched_setaffinity(0, [{}])\nwhile True: pass"
    hogs = [subprocess.Popen([sys.executable, "-c", spin.format(core)]) for core in os.sched_getaffinity(0)]
    try:
        for case in CASES[1:]:
            x, y = case.data(min(500_000, int(2e10 / case.training_flops)))
            fits = {n: functools.partial(case.network(n).fit, x, y, batch_size=case.batch, epochs=1) for n in (1, 2)}
            times = race(fits, rounds=7)
            print(f"With every core busy, {case}: two threads take {times[2] / times[1]:.2f} times as long as one")
    finally:
        for hog in hogs:
            hog.kill()


def interrupts() -> None:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell has background jobs ignore it
    worst = 0.0
    for case in *CASES, Case((50, 256, 256, 1), 1_000_000), Case((2000, 4000, 2900, 1), 256):
        x, y = case.data(max(case.batch, 10_000))
        network = case.network()
        for delay in 0.05, 0.5, 0.77, 1.0:  # the first lands while compiling
            sent = time.perf_counter() + delay
            threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                network.fit(x, y, batch_size=case.batch, epochs=10**9)
            except KeyboardInterrupt:
                worst = max(worst, time.perf_counter() - sent)
        print(f"Slowest answer to Ctrl-C, {case}: {worst:.3f} s")
        worst = 0.0


MEASURES = {each.__name__: each for each in (training_memory, many_shapes, busy_machine, interrupts)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", nargs="?", choices=MEASURES)
    if name := parser.parse_args().measure:
        MEASURES[name]()
    else:
        for name in MEASURES:
            subprocess.run([sys.executable, __file__, name], check=True)
