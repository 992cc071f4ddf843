"""Levenberg-Marquardt beside torch-levenberg-marquardt and SciPy, in float64, from the same first weights."""

import functools

import numpy as np
import torch
import torch_levenberg_marquardt as tlm
from common import THREAD_COUNTS, print_header, print_row, race
from scipy.optimize import least_squares
from threadpoolctl import threadpool_limits

import smallnet as sn

CASES = (2, 20, 2000), (3, 17, 2300), (8, 16, 300), (12, 23, 4000)  # inputs, tanh units, rows
ITERATIONS = 50


def network(inputs: int, units: int) -> sn.Network:
    return sn.Network([sn.Dense(units, "tanh"), sn.Dense(1)], 0, dtype="float64", inputs=inputs)


def ours(x: np.ndarray, y: np.ndarray, units: int) -> int:
    return len(network(x.shape[1], units).fit(x, y, solver="lm", epochs=ITERATIONS).loss)


def with_torch(x: np.ndarray, y: np.ndarray, units: int, threads: int, method: str) -> int:
    torch.set_num_threads(threads)
    model = torch.nn.Sequential(torch.nn.Linear(x.shape[1], units), torch.nn.Tanh(), torch.nn.Linear(units, 1)).double()
    for parameter, array in zip(model.parameters(), network(x.shape[1], units).get_weights(), strict=True):
        parameter.data = torch.tensor(array.T.copy())
    module = tlm.training.LevenbergMarquardtModule(model, tlm.loss.MSELoss(), solve_method=method)
    for _ in range(ITERATIONS):
        module.training_step(torch.from_numpy(x), torch.from_numpy(y[:, None]))
    return ITERATIONS


def with_scipy(x: np.ndarray, y: np.ndarray, units: int, threads: int, method: str) -> int:
    """With a Jacobian written by hand. An iteration is one evaluation of it."""
    padded, split = np.c_[x, np.ones(len(x))], (x.shape[1] + 1) * units

    def hidden(w: np.ndarray) -> np.ndarray:
        return np.tanh(padded @ w[:split].reshape(-1, units))

    def jacobian(w: np.ndarray) -> np.ndarray:
        h = hidden(w)
        first = padded[:, :, None] * ((1 - h * h) * w[split:-1])[:, None, :]
        return np.hstack([first.reshape(len(x), -1), h, padded[:, -1:]])

    start = np.concatenate([array.ravel() for array in network(x.shape[1], units).get_weights()])
    with threadpool_limits(threads):
        return least_squares(
            lambda w: hidden(w) @ w[split:-1] + w[-1] - y, start, jacobian, method=method, max_nfev=ITERATIONS
        ).njev


def compare(inputs: int, units: int, rows: int) -> None:
    x = np.random.default_rng(0).uniform(-1, 1, (rows, inputs))
    y = np.sin(2 * x[:, 0]) * np.cos(2 * x[:, 1]) + 0.5 * x[:, 0] * x[:, -1]
    runners = {("smallnet",): functools.partial(ours, x, y, units)}
    for name, peer, methods in ("torch", with_torch, ("cholesky", "solve")), ("SciPy", with_scipy, ("lm", "trf")):
        for threads in THREAD_COUNTS:
            runners |= {(name, threads, m): functools.partial(peer, x, y, units, threads, m) for m in methods}
    counts = {key: run() for key, run in runners.items()}
    times = race(runners, rounds=3)
    best = [min(times[key] / counts[key] for key in times if key[0] == name) for name in ("smallnet", "torch", "SciPy")]
    history = network(inputs, units).fit(x, y, solver="lm")
    peers = (f"{each * 1e3:.1f} (**{each / best[0]:.1f}×**)" for each in best[1:])
    error = f"{history.loss[-1] / y.var():.0e} ({len(history.loss):,})"
    print_row([f"{inputs}-{units}-1, {rows:,}", f"{best[0] * 1e3:.2f}", *peers, error])


if __name__ == "__main__":
    print("Milliseconds an iteration.")
    print_header("Network, rows", "smallnet", "torch-levenberg-marquardt", "SciPy", "Relative MSE (iterations)")
    for case in CASES:
        compare(*case)
