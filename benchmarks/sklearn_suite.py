"""Runs scikit-learn's installed tests of its own MLP estimators against smallnet's. Arguments go to pytest."""

import sys
import tempfile

import pytest
import sklearn.neural_network

import smallnet as sn

if __name__ == "__main__":
    sklearn.neural_network.MLPClassifier, sklearn.neural_network.MLPRegressor = sn.MLPClassifier, sn.MLPRegressor
    with tempfile.TemporaryDirectory() as empty:  # so that smallnet's own pytest settings do not apply
        options = ["--pyargs", "sklearn.neural_network.tests.test_mlp", "-c", "/dev/null", "--rootdir", empty, "-q"]
        pytest.main([*options, *sys.argv[1:]])
