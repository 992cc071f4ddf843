"""One file for each kind of layer: its settings, shapes, first weights, and forward and backward pass."""

from smallnet.layers.base import Layer
from smallnet.layers.dense import Dense
from smallnet.layers.dropout import Dropout
from smallnet.layers.ramps import Ramps

LAYERS: dict[str, type[Layer]] = {kind.__name__: kind for kind in (Dense, Dropout, Ramps)}

__all__ = ["LAYERS", "Dense", "Dropout", "Layer", "Ramps"]
