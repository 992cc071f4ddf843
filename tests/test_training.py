"""Exact resumption, early stopping, and what a fit reports."""

import copy
import itertools
import pickle

import numpy as np
import pytest
from conftest import assert_same_bits

import smallnet as sn
from smallnet.engine import backward, steps
from smallnet.engine.pace import Pace

LAYERS = [sn.Dense(64, "relu"), sn.Dropout(0.2), sn.Dense(33, "silu"), sn.Dense(2)]
OPTIONS = {"solver": sn.Adam(sn.OneCycle(0.01, 10), weight_decay=0.01, clip_norm=1), "batch_size": 45, "l1": 1e-5}


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("between", ["nothing", "pickle", "deepcopy", "file"])
def test_ten_fits_of_one_epoch_are_one_fit_of_ten(curve, tmp_path, threads, between):
    whole, pieces = (sn.Network(LAYERS, 3, threads=threads) for _ in range(2))
    expected, losses = whole.fit(*curve, epochs=10, **OPTIONS).loss, []
    for _ in range(10):
        losses += pieces.fit(*curve, epochs=1, **OPTIONS).loss
        if between == "file":
            pieces.save(tmp_path / "model")
            pieces = sn.load(tmp_path / "model")
        elif between != "nothing":
            pieces = copy.deepcopy(pieces) if between == "deepcopy" else pickle.loads(pickle.dumps(pieces))
    assert losses == expected
    assert pieces.epochs_trained == 10
    assert_same_bits(whole, pieces)


@pytest.mark.parametrize(("repeats", "batch_size"), [(1, 1), (1, 45), (200, 25_000), (200, None)])
def test_neither_cuts_between_calls_nor_helpers_change_a_bit(guard_pages, monkeypatch, curve, repeats, batch_size):
    def fit(calls):
        monkeypatch.setattr(Pace, "next_call", lambda self: next(calls))
        network = sn.Network(LAYERS, 3, threads=3)
        data = (array.repeat(repeats, axis=0) for array in curve)
        return network, network.fit(*data, epochs=4, **OPTIONS | {"batch_size": batch_size}).loss

    alone, losses = fit(itertools.repeat((10**9, False)))
    for calls in [(10**9, True)], [(1, True)], [(1, False), (50, True), (333, False), (20_000, True)]:
        network, found = fit(itertools.cycle(calls))
        assert found == losses
        assert_same_bits(network, alone)


def test_more_epochs_than_one_call_holds(guard_pages, curve):
    x, y = (array[:5] for array in curve)
    whole, pieces = sn.Network(LAYERS, 0), sn.Network(LAYERS, 0)
    expected = [loss for _ in range(8) for loss in pieces.fit(x, y, batch_size=2, epochs=100).loss]
    assert whole.fit(x, y, batch_size=2, epochs=800).loss == expected


def test_the_seed_decides_everything(curve):
    losses = [sn.Network(LAYERS, seed).fit(*curve, epochs=2).loss for seed in (1, 1, 2, None, None)]
    assert losses[0] == losses[1]
    assert len({tuple(each) for each in losses}) == 4


def test_hyperparameters_and_row_counts_compile_nothing(curve):
    def fit(rate, rows, **options):
        network = sn.Network([sn.Dense(11, "relu"), sn.Dropout(rate), sn.Dense(2)], threads=1)
        network.fit(curve[0][:rows], curve[1][:rows], epochs=1, **options)
        return [cache.cache_info().misses for cache in (backward.gradient_kernel, steps.steps_kernel)]

    first = fit(0.1, 200, loss="huber")
    solver = sn.Adam(sn.Cosine(0.1, 3), beta_1=0.5, weight_decay=0.1, clip_norm=2)
    assert fit(0.4, 77, loss=sn.Huber(2), solver=solver, batch_size=5, l1=0.1, sample_weight=np.arange(77)) == first


def test_learns_xor():
    x, y = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]
    for outputs in 1, 2:
        network = sn.Network([sn.Dense(8, "tanh"), sn.Dense(outputs)], 0)
        network.fit(x, y, loss="cross_entropy", solver=sn.Adam(0.05), epochs=300)
        np.testing.assert_allclose(network.predict(x)[:, -1], y, atol=0.02)


def test_early_stopping_returns_to_the_best_epoch(curve):
    x, y = curve
    options = {"solver": sn.Adam(0.02), "batch_size": 8}
    network, validation = sn.Network(LAYERS, 0), (x[30:], y[30:], np.arange(173))
    history = network.fit(x[:30], y[:30], epochs=1000, validation=validation, patience=7, **options)
    assert history.stop_reason == "no_improvement"
    assert history.best_epoch == np.argmin(history.validation_loss) == len(history.loss) - 8
    assert network.loss(x[30:], y[30:], sample_weight=np.arange(173)) == min(history.validation_loss)

    twin = sn.Network(LAYERS, 0)
    twin.fit(x[:30], y[:30], epochs=history.best_epoch + 1, **options)
    for each in network, twin:  # the solver's state went back too
        each.fit(x, y, epochs=1)
    assert_same_bits(network, twin)


def test_min_delta_stops_sooner_and_still_keeps_the_best(curve):
    network = sn.Network([sn.Dense(2)], 0)
    history = network.fit(*curve, validation=curve, patience=2, min_delta=100)
    assert (len(history.loss), history.best_epoch, network.epochs_trained) == (3, 2, 3)


def test_validation_alone_changes_nothing(curve):
    watched, plain = sn.Network(LAYERS, 0), sn.Network(LAYERS, 0)
    history = watched.fit(*curve, epochs=5, validation=curve)
    assert history.loss == plain.fit(*curve, epochs=5).loss
    assert history.stop_reason == sn.StopReason.EPOCHS
    assert history.validation_loss[-1] == pytest.approx(np.mean((watched.predict(curve[0]) - curve[1]) ** 2), rel=1e-5)


def test_callbacks(curve):
    fractions = []
    history = sn.Network(LAYERS, 0).fit(
        *curve, epochs=8, on_epoch=lambda h: len(h.loss) == 4, progress=fractions.append
    )
    assert (len(history.loss), history.stop_reason) == (4, "callback")
    assert fractions == sorted(fractions)
    assert fractions[-1] == 0.5


@pytest.mark.parametrize("activation", ["relu", "tanh", "identity"])
@pytest.mark.parametrize(("dtype", "epochs"), [("float32", 50), ("float64", 2)])
def test_divergence_names_the_epoch_and_undoes_the_fit(curve, activation, dtype, epochs):
    network = sn.Network([sn.Dense(16, activation), sn.Dense(2)], 0, dtype=dtype)
    network.fit(*curve, epochs=1)
    before = copy.deepcopy(network)
    with pytest.raises(sn.DivergenceError, match=r"in epoch [12]: .* lower learning rate"):
        network.fit(*curve, solver=sn.SGD(10), epochs=epochs)
    assert network.fit(*curve, epochs=1).loss == before.fit(*curve, epochs=1).loss


def test_divergence_in_the_very_last_step():
    with pytest.raises(sn.DivergenceError, match="epoch 1"):
        sn.Network([sn.Dense(1)], 0).fit([[1e10]], [1], solver=sn.SGD(1e25), epochs=1)


def test_weights_can_be_changed_between_epochs(curve):
    def clip(network):
        network.set_weights([array.clip(-0.2, 0.2) for array in network.get_weights()])
        return 1  # only True stops a fit

    within, between = sn.Network(LAYERS, 0), sn.Network(LAYERS, 0)
    within.fit(*curve, epochs=4, on_epoch=lambda _: clip(within))
    for _ in range(4):
        between.fit(*curve, epochs=1)
        clip(between)
    assert_same_bits(within, between)


def interrupt(_):
    raise KeyboardInterrupt


def test_ctrl_c_in_a_diverging_epoch_leaves_finite_weights(curve):
    network = sn.Network(LAYERS, 0, inputs=5)
    before = copy.deepcopy(network)
    with pytest.raises(KeyboardInterrupt):
        network.fit(*curve, solver=sn.SGD(50), batch_size=1, progress=interrupt)
    assert_same_bits(network, before)


def test_ctrl_c_keeps_the_best_epoch(curve):
    (x, y), network, losses = curve, sn.Network(LAYERS, 0), []

    def watch(history):
        losses[:] = history.validation_loss
        if history.best_epoch < len(losses) - 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        network.fit(x[:20], y[:20], solver=sn.Adam(0.02), validation=curve, patience=100, on_epoch=watch)
    assert network.loss(*curve) == min(losses)


def test_a_spent_schedule_is_pointed_out(curve):
    network, options = sn.Network([sn.Dense(2)]), {"solver": sn.Adam(sn.Cosine(0.01, 2)), "epochs": 2}
    network.fit(*curve, **options)
    with pytest.warns(UserWarning, match="schedule ended"):
        network.fit(*curve, **options)


@pytest.mark.parametrize("solver", ["adam", "lm"])
def test_listing_rows_is_the_same_as_copying_them(guard_pages, rng, curve, solver):
    (x, y), rows, weight = curve, rng.integers(203, size=77), rng.uniform(size=203)
    listed, copied = (sn.Network([sn.Dense(5, "tanh"), sn.Dense(2)], 0) for _ in range(2))
    listed.fit(x, y, rows=rows, sample_weight=weight, solver=solver, epochs=3)
    copied.fit(x[rows], y[rows], sample_weight=weight[rows], solver=solver, epochs=3)
    assert_same_bits(listed, copied)


def test_loss_defaults_to_the_kind_that_was_trained(curve):
    network, labels = sn.Network([sn.Dense(1)], 0), curve[1][:, 0] > 0
    network.fit(curve[0], labels, loss="cross_entropy", epochs=1)
    assert network.loss(curve[0], labels) == network.loss(curve[0], labels, "cross_entropy")


def test_weights_are_copies_and_can_be_set(curve):
    network = sn.Network([sn.Dense(2)], inputs=5)
    network.predict(curve[0])
    network.set_weights([np.eye(5, 2), [10, 20]])
    network.get_weights()[0][:] = 0
    np.testing.assert_allclose(network.predict(curve[0]), curve[0][:, :2] + [10, 20], rtol=1e-6)
