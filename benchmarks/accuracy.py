"""`sn.train` with no options on the standard splits of the UCI regression sets, beside RealMLP."""

import argparse
import json
import logging
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl
from common import print_header, print_row

import smallnet as sn

SETS = "yacht", "concrete", "wine", "power", "naval"
_LARGE = 8000


def splits(folder: Path, name: str) -> Iterator[tuple[pl.DataFrame, pl.DataFrame]]:
    """(training rows, test rows). The target is the last column."""
    table = pl.read_csv(folder / f"{name}.csv", infer_schema_length=None)
    for rows in json.loads((folder / f"{name}.splits.json").read_text())["test"]:
        yield table[np.delete(np.arange(len(table)), rows)], table[rows]


def ours(train: pl.DataFrame, test: pl.DataFrame) -> tuple[float, float, float]:
    """RMSE, seconds for the fit, and the interval's coverage."""
    started = time.perf_counter()
    model = sn.train(train, train.columns[-1])
    seconds, (scores,) = time.perf_counter() - started, model.evaluate(test)["model"].values()
    return scores["rmse"], seconds, scores["coverage"]


def real_mlp(train: pl.DataFrame, test: pl.DataFrame) -> tuple[float, float]:
    from pytabkit import RealMLP_TD_Regressor

    logging.disable(logging.WARNING)
    known, unknown, started = train.to_numpy(), test.to_numpy(), time.perf_counter()
    with warnings.catch_warnings(action="ignore"):
        model = RealMLP_TD_Regressor(random_state=0, verbosity=0).fit(known[:, :-1], known[:, -1])
        seconds = time.perf_counter() - started
        return float(np.sqrt(np.mean((model.predict(unknown[:, :-1]) - unknown[:, -1]) ** 2))), seconds


def all_splits(folder: Path, names: list[str]) -> None:
    print_header("Set", "RMSE over 20 splits", "In the 90% interval", "Seconds a fit")
    for name in names:
        errors, seconds, coverage = np.array([ours(*split) for split in splits(folder, name)]).T
        error = f"{errors.mean():.3g} ± {errors.std(ddof=1) / len(errors) ** 0.5:.1g}"
        print_row([name, error, f"{coverage.mean():.1%}", f"{np.median(seconds):.1f}"])


def beside_real_mlp(folder: Path, names: list[str]) -> None:
    print_header(
        "Set (splits)", "RMSE", "RealMLP's", "Ratio", "Seconds: first fit, later ones", "RealMLP's", "Faster by"
    )
    real_mlp(*(part[:50] for part in next(splits(folder, names[0]))))  # its imports are not timed
    ratios = []
    for name in names:
        parts = list(splits(folder, name))
        parts = parts[: 1 if len(parts[0][0]) >= _LARGE else 3]
        first = ours(*parts[0])[1]  # with compiling
        error, seconds, _, peer_error, peer_seconds = np.mean(
            [(*ours(*part), *real_mlp(*part)) for part in parts], axis=0
        )
        ratios.append(error / peer_error)
        errors = f"{error:.3g}", f"{peer_error:.3g}", f"{ratios[-1]:.2f}"
        times = f"{first:.1f}, {seconds:.1f}", f"{peer_seconds:.1f}", f"**{peer_seconds / seconds:.1f}×**"
        print_row([f"{name} ({len(parts)})", *errors, *times])
    print(f"\nGeometric mean of the ratios: {np.exp(np.log(ratios).mean()):.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds NAME.csv, and NAME.splits.json with each split's test rows")
    parser.add_argument("--real-mlp", action="store_true", help="compare with it on the first splits")
    parser.add_argument("--sets", nargs="+", default=SETS)
    options = parser.parse_args()
    (beside_real_mlp if options.real_mlp else all_splits)(options.folder, options.sets)
