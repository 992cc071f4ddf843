"""The estimators beside scikit-learn's, warm, with all of its default settings given to both."""

import functools
import warnings

import numpy as np
from common import Case, print_header, print_row, race
from sklearn import neural_network

import smallnet as sn

SETTINGS = neural_network.MLPClassifier(n_iter_no_change=200, random_state=0).get_params()
TABLES = (150, 4), (1000, 8), (5000, 20), (3000, 100)  # rows, inputs
CALLS = 1000


def predict_rows(model: object, row: np.ndarray) -> None:
    for _ in range(CALLS):
        model.predict(row)


def compare(name: str, rows: int, inputs: int) -> None:
    x, y = (array.astype(np.float64) for array in Case((inputs, 3), 0).data(rows))
    y = y.argmax(axis=1) if name == "MLPClassifier" else y[:, 0]
    models = [getattr(library, name)(**SETTINGS).fit(x, y) for library in (sn, neural_network)]
    fits = race({model: functools.partial(model.fit, x, y) for model in models}, rounds=3).values()
    calls = race({model: functools.partial(predict_rows, model, x[:1]) for model in models}, rounds=3).values()
    cells = [f"{a * k:.1f} / {b * k:.1f} (**{b / a:.1f}×**)" for (a, b), k in ((fits, 1e3), (calls, 1e6 / CALLS))]
    print_row([f"{name}, {rows:,} × {inputs}", *cells, " / ".join(f"{model.score(x, y):.3f}" for model in models)])


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # neither converges in 200 epochs
    print("smallnet / scikit-learn.")
    print_header("Estimator, table", "Fit of 200 epochs, ms", "Predict one row, µs", "Training score")
    for estimator in "MLPRegressor", "MLPClassifier":
        for table in TABLES:
            compare(estimator, *table)
