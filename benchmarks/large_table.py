"""`sn.train` with no options on a million rows of Friedman's function, whose noise has an RMSE of 1."""

import time

import numpy as np
from sklearn.datasets import make_friedman1

import smallnet as sn


def table(rows: int, seed: int) -> dict[str, np.ndarray]:
    x, y = make_friedman1(rows, 20, noise=1, random_state=seed)
    return {f"x{number}": column for number, column in enumerate(x.T)} | {"y": y}


if __name__ == "__main__":
    training, started = table(1_000_000, seed=0), time.perf_counter()
    model = sn.train(training, "y")
    print(f"{time.perf_counter() - started:.0f} s", model.evaluate(table(100_000, seed=1))["model"])
