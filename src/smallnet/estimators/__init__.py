"""scikit-learn estimators."""

from smallnet.estimators.classifier import MLPClassifier
from smallnet.estimators.regressor import MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
