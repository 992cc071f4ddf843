"""Small neural networks at the speed of the CPU."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Each name is imported on first use, so that `smallnet --help` loads neither NumPy nor LLVM.
_HOMES = {
    "errors": ("DivergenceError", "InputError", "ModelFileError"),
    "estimators": ("MLPClassifier", "MLPRegressor"),
    "layers": ("Dense", "Dropout", "Ramps"),
    "loading": ("load",),
    "losses": ("Huber",),
    "network": ("Network",),
    "solvers": ("LBFGS", "SGD", "Adam", "LevenbergMarquardt", "StopReason"),
    "solvers.schedules": ("Cosine", "OneCycle", "StepDecay"),
    "tables.model": ("TableModel",),
    "tables.train": ("train",),
    "training": ("History",),
}

if TYPE_CHECKING:
    from smallnet.errors import DivergenceError as DivergenceError
    from smallnet.errors import InputError as InputError
    from smallnet.errors import ModelFileError as ModelFileError
    from smallnet.estimators import MLPClassifier as MLPClassifier
    from smallnet.estimators import MLPRegressor as MLPRegressor
    from smallnet.layers import Dense as Dense
    from smallnet.layers import Dropout as Dropout
    from smallnet.layers import Ramps as Ramps
    from smallnet.loading import load as load
    from smallnet.losses import Huber as Huber
    from smallnet.network import Network as Network
    from smallnet.solvers import LBFGS as LBFGS
    from smallnet.solvers import SGD as SGD
    from smallnet.solvers import Adam as Adam
    from smallnet.solvers import LevenbergMarquardt as LevenbergMarquardt
    from smallnet.solvers import StopReason as StopReason
    from smallnet.solvers.schedules import Cosine as Cosine
    from smallnet.solvers.schedules import OneCycle as OneCycle
    from smallnet.solvers.schedules import StepDecay as StepDecay
    from smallnet.tables.model import TableModel as TableModel
    from smallnet.tables.train import train as train
    from smallnet.training import History as History
else:
    __all__ = sorted(name for names in _HOMES.values() for name in names)

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f"smallnet.{module}"), name)
                return globals()[name]
        raise AttributeError(f"module 'smallnet' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
