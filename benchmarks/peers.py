"""The same network in each peer, at its best: same first weights, Adam at 0.001, float32, shuffled batches.

Each trainer returns a function that runs one more epoch and returns its mean squared error.
"""

import warnings
from collections.abc import Callable

import numpy as np
from common import Case

Epoch = Callable[[], float]


def jax_trainer(case: Case, x: np.ndarray, y: np.ndarray) -> Epoch:
    """One jitted `scan` over the epoch. NumPy shuffles, since JAX's own permutation is far slower on a CPU."""
    import jax
    import optax

    activation, solver = getattr(jax.nn, case.activation), optax.adam(1e-3)

    def loss(weights: list[jax.Array], x: jax.Array, y: jax.Array) -> jax.Array:
        for matrix, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
            x = activation(x @ matrix + bias)
        return ((x @ weights[-2] + weights[-1] - y) ** 2).mean()

    @jax.jit
    def scan(state: tuple, x: jax.Array, y: jax.Array, batches: jax.Array) -> tuple[tuple, jax.Array]:
        def step(state: tuple, rows: jax.Array) -> tuple[tuple, jax.Array]:
            value, gradient = jax.value_and_grad(loss)(state[0], x[rows], y[rows])
            changes, moments = solver.update(gradient, state[1])
            return (optax.apply_updates(state[0], changes), moments), value

        state, losses = jax.lax.scan(step, state, batches)
        return state, losses.mean()

    weights = jax.device_put(case.network().get_weights())
    state, data, rng = (weights, solver.init(weights)), jax.device_put((x, y)), np.random.default_rng(0)

    def epoch() -> float:
        nonlocal state
        state, value = scan(state, *data, rng.permutation(len(x)).astype(np.int32).reshape(-1, case.batch))
        return float(value)

    return epoch


def torch_trainer(case: Case, x: np.ndarray, y: np.ndarray, threads: int) -> Epoch:
    """Fused Adam, and tensors indexed directly, with no DataLoader."""
    import torch

    weights = [torch.tensor(array.T.copy(), requires_grad=True) for array in case.network().get_weights()]
    solver, functions = torch.optim.Adam(weights, 1e-3, fused=True), torch.nn.functional
    inputs, targets, activation = torch.from_numpy(x), torch.from_numpy(y), getattr(functions, case.activation)

    def epoch() -> float:
        torch.set_num_threads(threads)
        total = 0.0
        for rows in torch.randperm(len(x)).split(case.batch):
            values = inputs.index_select(0, rows)
            for matrix, bias in zip(weights[:-2:2], weights[1:-2:2], strict=True):
                values = activation(functions.linear(values, matrix, bias))
            loss = functions.mse_loss(functions.linear(values, *weights[-2:]), targets.index_select(0, rows))
            solver.zero_grad()
            loss.backward()
            solver.step()
            total += loss.item()
        return total * case.batch / len(x)

    return epoch


def sklearn_trainer(case: Case, x: np.ndarray, y: np.ndarray, threads: int) -> Epoch:
    from sklearn.neural_network import MLPRegressor
    from threadpoolctl import ThreadpoolController

    model = MLPRegressor(
        hidden_layer_sizes=case.sizes[1:-1], activation=case.activation, alpha=0, batch_size=case.batch
    )
    y, pools = y[:, 0] if y.shape[1] == 1 else y, ThreadpoolController()
    with warnings.catch_warnings(action="ignore"):
        model.partial_fit(x[: case.batch], y[: case.batch])  # creates the arrays that the next lines fill
    weights = case.network().get_weights()
    model.coefs_[:], model.intercepts_[:] = weights[::2], weights[1::2]
    del model._optimizer

    def epoch() -> float:
        with pools.limit(limits=threads):
            return 2 * model.partial_fit(x, y).loss_

    return epoch


def onnx_predictor(case: Case, threads: int) -> Callable[[np.ndarray], np.ndarray]:
    import onnxruntime
    from onnx import TensorProto, helper, numpy_helper

    weights, nodes, values = case.network().get_weights(), [], "x"
    for n in range(0, len(weights), 2):
        nodes.append(helper.make_node("Gemm", [values, f"w{n}", f"w{n + 1}"], [values := f"z{n}"]))
        if n + 2 < len(weights):
            nodes.append(helper.make_node(case.activation.capitalize(), [values], [values := f"a{n}"]))
    graph = helper.make_graph(
        nodes,
        "network",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, case.sizes[0]])],
        [helper.make_tensor_value_info(values, TensorProto.FLOAT, [None, case.sizes[-1]])],
        [numpy_helper.from_array(array, f"w{n}") for n, array in enumerate(weights)],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    runtime, names = onnxruntime.InferenceSession(model.SerializeToString(), options), [values]
    return lambda x: runtime.run(names, {"x": x})[0]
