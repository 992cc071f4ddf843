"""`sn.train` and the model that it returns."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import smallnet as sn


def columns(rows=400, seed=0):
    a, b = np.random.default_rng(seed).uniform(-2, 2, (2, rows))
    return {"a": a, "b": b, "y": np.sin(2 * a) + b**2}


def rmse(model, table, name="y"):
    return np.sqrt(np.mean((model.predict(table) - table[name]) ** 2))


@pytest.fixture(scope="module")
def model():
    return sn.train(columns(), "y")


def test_beats_a_straight_line_and_reports_it_honestly(model):
    network, linear = (model.summary[kind]["y"]["rmse"] for kind in ("network", "linear"))
    assert network < 0.1 < 1.1 < linear < 1.7
    assert 0.4 < rmse(model, columns(2000, seed=1)) / network < 2.5


def test_noise_is_not_reported_as_learned(rng):
    summary = sn.train({str(n): rng.normal(size=300) for n in range(20)}, "0").summary
    assert summary["network"]["0"]["r2"] < 0.1


def test_a_test_table_gives_the_reported_error():
    test = columns(100, seed=1)
    model = sn.train(columns(), "y", test=test, hidden=[8])
    assert model.summary["network"]["y"]["rmse"] == pytest.approx(rmse(model, test))
    assert (model.summary["rows"], model.summary["unseen_rows"]) == (400, 100)


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t | {"a": t["a"] * 1e6, "b": t["b"] * 1e-6},
        lambda t: t | {"a": 1.7e9 + 5 * t["a"], "year": np.full(len(t["a"]), 2024)},
        lambda t: t | {"a": t["a"] * 1e200, "y": t["y"] * 1e-200},
        lambda t: t | {"y": t["y"] + 1e8},
    ],
    ids=["mixed scales", "timestamps and a constant", "extreme scales", "large offset"],
)
def test_scale_and_offset_do_not_matter(change):
    model, test = sn.train(change(columns()), "y"), change(columns(seed=1))
    assert np.std((model.predict(test) - test["y"]) / np.ptp(test["y"])) < 0.02


def test_a_constant_column_cannot_sway_predictions():
    model = sn.train(columns() | {"year": np.full(400, 2024.1)}, "y", hidden=[8])
    assert model.predict({"a": 1, "b": 1, "year": 2024.1}) == model.predict({"a": 1, "b": 1, "year": 2030})


def test_columns_are_matched_by_name(model):
    table = columns(20, seed=1)
    expected, shuffled = model.predict(table), {"extra": ["x"] * 20, "B": table["b"], "a": table["a"]}
    for same in shuffled, pd.DataFrame(shuffled), pl.DataFrame(shuffled), np.c_[table["a"], table["b"]]:
        np.testing.assert_array_equal(model.predict(same), expected)
    with pytest.raises(sn.InputError, match="no column 'b'"):
        model.predict({"a": table["a"]})


def test_several_targets():
    table = columns()
    table["z"] = 1000 * table["a"] * table["b"]
    predicted = sn.train(table, ["z", "y"]).predict(table)
    assert (np.std(predicted - np.c_[table["z"], table["y"]], axis=0) < [100, 0.1]).all()


@pytest.mark.parametrize("labels", [["in", "out", "rim"], [0, 1, 2], [False, True, True], [2.5, 7.0, 7.0]])
def test_classes_keep_their_labels(labels):
    def table(seed):
        a, b, _ = columns(600, seed).values()
        return pd.DataFrame({"a": a, "b": b, "kind": np.array(labels)[np.digitize(np.hypot(a, b), [1.2, 1.8])]})

    model, test = sn.train(table(0), "kind"), table(1)
    assert (model.predict(test) == test["kind"]).mean() > 0.92
    assert model.summary["network"]["kind"]["accuracy"] > 0.9 > 0.75 > model.summary["linear"]["kind"]["accuracy"]
    np.testing.assert_allclose(model.predict_proba(test).sum(axis=1), 1, rtol=1e-5)


@pytest.mark.parametrize(
    ("values", "task", "expected"),
    [([3, 4, 5, 6], None, "regression"), ([1, 2, 3], None, "classification"), ([1, 2, 3], "regression", "regression")],
)
def test_the_task_is_guessed_or_given(values, task, expected):
    table = columns(60) | {"y": np.resize(values, 60)}
    assert sn.train(table, "y", task=task, hidden=[4]).summary["task"] == expected


def test_rows_without_a_target_are_left_out_and_counted():
    frame = pd.DataFrame(columns(60) | {"y": pd.array(["p", "q", None] * 20, "string")})
    model = sn.train(frame, "y", hidden=[4])
    assert (model.summary["rows_without_target"], model.targets.classes) == (20, ("p", "q"))


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"b": ["x"] * 9}, {}, "column 'b': 'x' is not a number"),
        ({"b": [1] * 8 + [np.nan]}, {}, "row 8, column 'b' has no value"),
        ({"y": [*"12345678", "nine"]}, {}, "'nine' is not a finite number"),
        ({"y": ["same"] * 9}, {}, "has 1 distinct value"),
        ({"y": [1, 2, 3] + [None] * 6}, {}, "has 3 rows with a target"),
        ({"b": [1, 2]}, {}, "differ in length"),
        ({}, {"ignore": ["a", "b"]}, "no columns left"),
        ({}, {"ignore": "c"}, "no column 'c'"),
        ({}, {"task": "classify"}, "Unknown task"),
        ({"y": list("pqpqpqpqp")}, {"test": columns(1) | {"y": ["r"]}}, "no class 'r'"),
    ],
)
def test_train_refuses(changes, options, message):
    with pytest.raises(sn.InputError, match=re.escape(message)):
        sn.train(columns(9) | changes, "y", **options)
