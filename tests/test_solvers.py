"""Solvers, penalties and schedules against the textbook updates."""

import math

import numpy as np
import pytest

import smallnet as sn

LAYERS = [sn.Dense(40, "tanh"), sn.Dense(30, "tanh"), sn.Dense(2)]


def textbook_fit(solver, x, y, batch_size, epochs, rate_at, l1=0, l2=0):
    network = sn.Network(LAYERS, 0, dtype="float64", inputs=x.shape[1])
    weights = network.get_weights()
    first, second = ([np.zeros_like(array) for array in weights] for _ in range(2))
    starts = range(0, len(x), batch_size)
    for step, start in enumerate([*starts] * epochs, 1):
        network.set_weights(weights)
        gradients = network.gradient(x[start : start + batch_size], y[start : start + batch_size])
        gradients = [
            g + (w.ndim == 2) * (l1 * np.sign(w) + 2 * l2 * w) for g, w in zip(gradients, weights, strict=True)
        ]
        norm, rate = math.sqrt(sum((g**2).sum() for g in gradients)), rate_at((step - 1) / len(starts))
        for w, g, m, v in zip(weights, gradients, first, second, strict=True):
            g = g * min(1, (solver.clip_norm or math.inf) / norm)
            if isinstance(solver, sn.SGD):
                m[:] = solver.momentum * m + rate * g
                change = rate * g + solver.momentum * m if solver.nesterov else m
            else:
                m += (1 - solver.beta_1) * (g - m)
                v += (1 - solver.beta_2) * (g * g - v)
                change = (
                    rate * m / (1 - solver.beta_1**step) / (np.sqrt(v / (1 - solver.beta_2**step)) + solver.epsilon)
                )
            w -= change + rate * (w.ndim == 2) * solver.weight_decay * w
    return weights


def check(curve, solver, *, batch_size=64, threads=1, dtype="float64", rate_at=None, **penalties):
    network = sn.Network(LAYERS, 0, dtype=dtype, threads=threads)
    network.fit(*curve, solver=solver, batch_size=batch_size, epochs=3, shuffle=False, **penalties)
    expected = textbook_fit(solver, *curve, batch_size, 3, rate_at or (lambda _: solver.learning_rate), **penalties)
    for found, wanted in zip(network.get_weights(), expected, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-10 if dtype == "float64" else 2e-5)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    "solver",
    [
        sn.SGD(0.05),
        sn.SGD(0.05, momentum=0.9),
        sn.SGD(0.05, momentum=0.8, nesterov=True, weight_decay=0.1),
        sn.SGD(0.05, clip_norm=0.3),
        sn.Adam(),
        sn.Adam(0.01, beta_1=0, beta_2=0.9, epsilon=1e-3),
        sn.Adam(0.01, weight_decay=0.1, clip_norm=0.3),
    ],
    ids=repr,
)
def test_steps(guard_pages, curve, solver, threads):
    check(curve, solver, threads=threads)
    check(curve, solver, threads=threads, l1=1e-3, l2=1e-2)


@pytest.mark.parametrize("batch_size", [1, 7, 101, 202, 203, 10_000])
def test_batch_sizes(guard_pages, curve, batch_size):
    """With 101 and 202, the last batch is one row, and leaves some threads with none."""
    check(curve, sn.Adam(), batch_size=batch_size, threads=3)


def test_each_vector_width_in_float32(cpu, guard_pages, curve):
    check(curve, sn.Adam(clip_norm=0.5, weight_decay=0.1, epsilon=1e-5), threads=2, dtype="float32", l2=1e-3)


@pytest.mark.parametrize(
    ("schedule", "rate_at"),
    [
        (sn.Cosine(0.1, 2, end=0.02), lambda t: 0.06 + 0.04 * math.cos(math.pi * min(t, 2) / 2)),
        (sn.StepDecay(0.1, 0.5, every=2), lambda t: 0.1 if t < 2 else 0.05),
        (lambda epoch: [0.1, 0.0, 0.03][epoch], lambda t: [0.1, 0.0, 0.03][int(t)]),
    ],
    ids=["cosine", "steps", "function"],
)
def test_schedules(curve, schedule, rate_at):
    check(curve, sn.SGD(schedule), rate_at=rate_at)


def test_one_cycle():
    rates = sn.OneCycle(0.01, epochs=10)(np.array([0, 1.5, 3, 6.5, 10, 50]))
    np.testing.assert_allclose(rates, [4e-4, 0.0052, 0.01, 0.0050005, 1e-6, 1e-6])


def test_a_sample_weight_is_a_repeat_count(rng, curve):
    (x, y), counts = curve, rng.integers(0, 4, 203)
    weighted, repeated = (sn.Network(LAYERS, 0, dtype="float64") for _ in range(2))
    wild = np.where(counts[:, None] == 0, 1e200, y.astype(float))  # rows of no weight cannot matter
    weighted.fit(x, wild, sample_weight=counts * 1e-300, batch_size=None, epochs=5)
    repeated.fit(x.repeat(counts, axis=0), y.repeat(counts, axis=0), batch_size=None, epochs=5)
    np.testing.assert_allclose(weighted.predict(x), repeated.predict(x), atol=1e-9)


def test_sample_weights_count_in_batches_of_one():
    network = sn.Network([sn.Dense(1)], 0)
    network.fit([[0], [0]], [0, 1], sample_weight=[1, 3], batch_size=1, solver=sn.SGD(0.002), epochs=2000)
    assert network.predict([[0]]).item() == pytest.approx(0.75, abs=0.01)


def test_clipping_survives_a_gradient_whose_square_overflows():
    network = sn.Network([sn.Dense(1)], 0, inputs=1)
    network.set_weights([[[1]], [0]])
    network.fit([[1e15]], [0], solver=sn.SGD(0.25, clip_norm=1), epochs=1)
    assert network.get_weights()[0].item() == pytest.approx(0.75)
