"""Prediction speed beside ONNX Runtime, at its best thread count and chunk size."""

import functools
from collections.abc import Callable

import numpy as np
import peers
from common import THREAD_COUNTS, Case, cases_to_run, print_header, print_row, race

CASES = [
    Case((5, 24, 2), 1_000_000, "tanh"),
    Case((8, 64, 64, 1), 1_000_000),
    Case((5, 24, 2), 1, "tanh"),
    Case((8, 64, 64, 1), 1),
]
CHUNKS = 1024, 4096, 16_384, 65_536, 1_000_000
Predict = Callable[[np.ndarray], np.ndarray]


def in_chunks(predict: Predict, rows: int, x: np.ndarray) -> np.ndarray:
    return np.concatenate([predict(x[first : first + rows]) for first in range(0, len(x), rows)])


def repeat(predict: Predict, x: np.ndarray, calls: int) -> None:
    for _ in range(calls):
        predict(x)


def compare(case: Case) -> None:
    x, _ = case.data(case.batch)
    predictors: dict[str, Predict] = {"smallnet": case.network().predict}
    for threads in THREAD_COUNTS:
        predictors[f"{threads} thread(s)"] = whole = peers.onnx_predictor(case, threads)
        for rows in (rows for rows in CHUNKS if rows < len(x)):
            predictors[f"{threads} thread(s), {rows:,} rows"] = functools.partial(in_chunks, whole, rows)
    expected = predictors["smallnet"](x)
    for predict in predictors.values():
        np.testing.assert_allclose(predict(x), expected, atol=1e-4)
    calls = max(3, 10_000 // len(x))
    times = race({name: functools.partial(repeat, each, x, calls) for name, each in predictors.items()}, rounds=5)
    ours, (best, setting) = times.pop("smallnet"), min((time, name) for name, time in times.items())
    unit, scale = ("µs", 1e6 / calls) if len(x) < 1000 else ("ms", 1e3 / calls)
    print_row([case, f"{ours * scale:.1f} {unit}", f"{best * scale:.1f} {unit}", setting, f"**{best / ours:.1f}×**"])


def main() -> None:
    cases = cases_to_run(CASES, __doc__)
    print_header("Network, rows", "smallnet", "ONNX Runtime", "At its best with", "Ratio")
    for case in cases:
        compare(case)


if __name__ == "__main__":
    main()
