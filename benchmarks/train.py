"""Training speed beside JAX, PyTorch and scikit-learn, warm, and the first call beside JAX's."""

import argparse
import functools
from collections.abc import Callable

import peers
from common import THREAD_COUNTS, Case, print_header, print_row, race, seconds, sgemm_gflops, with_nearby

CASES = [
    Case((2, 16, 2), 32),
    Case((8, 64, 64, 1), 32),
    Case((8, 100, 1), 200),
    Case((54, 128, 128, 7), 256),
    Case((784, 256, 128, 10), 128),
]
ROUNDS = 5
EPOCHS = 3  # in each timed run


def repeated(epoch: peers.Epoch) -> Callable[[], float]:
    return lambda: [epoch() for _ in range(EPOCHS)][-1]


def compare(case: Case, limit_gflops: float) -> None:
    rows = int(min(50_000, 2e10 / case.training_flops)) // case.batch * case.batch
    x, y = case.data(rows)
    network = case.network()
    trainers: dict[tuple[str, int], Callable[[], float]] = {
        ("smallnet", 0): lambda: network.fit(x, y, batch_size=case.batch, epochs=EPOCHS).loss[-1],
        ("JAX", 0): repeated(peers.jax_trainer(case, x, y)),
    }
    for threads in THREAD_COUNTS:
        trainers["PyTorch", threads] = repeated(peers.torch_trainer(case, x, y, threads))
        trainers["scikit-learn", threads] = repeated(peers.sklearn_trainer(case, x, y, threads))
    losses: dict[str, float] = {}

    def epoch(key: tuple[str, int]) -> None:
        losses[key[0]] = trainers[key]()

    first = {key: seconds(functools.partial(epoch, key)) for key in trainers}
    times = race({key: functools.partial(epoch, key) for key in trainers}, ROUNDS)
    rate = {
        name: EPOCHS * rows * case.training_flops / 1e9 / min(time for key, time in times.items() if key[0] == name)
        for name in losses
    }
    ours = rate.pop("smallnet")
    print_row(
        [
            case,
            f"{ours:.0f} ({ours / limit_gflops:.0%})",
            *(f"{each:.3g}" for each in rate.values()),
            f"**{ours / max(rate.values()):.1f}×**",
            " / ".join(f"{loss:.4f}" for loss in losses.values()),
            " / ".join(f"{first[name, 0] - times[name, 0]:.2f}" for name in ("smallnet", "JAX")),
        ]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nearby", type=int, default=0, help="random shapes to add near each standard one")
    parser.add_argument("--seed", type=int, default=0, help="for those shapes")
    options = parser.parse_args()
    limit = sgemm_gflops()
    print(f"GFLOP/s. A large sgemm runs at {limit:.0f}.")
    print_header(
        "Network, batch", "smallnet (of sgemm)", "JAX", "PyTorch", "scikit-learn", "To the fastest",
        "Last loss, in that order", "Compiling, s: smallnet / JAX",
    )  # fmt: skip
    for case in with_nearby(CASES, options.nearby, options.seed):
        compare(case, limit)


if __name__ == "__main__":
    main()
