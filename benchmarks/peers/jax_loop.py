"""Both models in JAX, with data on the device and many steps in one compiled loop."""

import os
from functools import partial

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax
import jax.numpy as jnp
import numpy as np
import optax

TOWER = ["hidden.0", "hidden.1", "hidden.2", "last"]
LAYERS = 4


def dense(weights, name, x):
    return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]


def tower(weights, name, x):
    for layer in TOWER[:-1]:
        x = jax.nn.selu(dense(weights, f"{name}.{layer}", x))
    return dense(weights, f"{name}.last", x)


def don(weights, inputs, locations, points):
    branch = tower(weights, "branch", inputs)
    if points is None:
        return (branch @ tower(weights, "trunk", locations).T)[:, None] + weights["bias"]
    if len(locations) < len(points):
        trunk = tower(weights, "trunk", locations)[points]
    else:
        trunk = tower(weights, "trunk", locations[points])
    return (branch * trunk).sum(1, keepdims=True) + weights["bias"]


def fno(weights, inputs, locations, points, modes):
    h = dense(weights, "lift", jnp.moveaxis(inputs, 1, -1))
    grid, axes = h.shape[1:-1], range(1, h.ndim - 1)
    ends = [np.r_[:modes, 1 - modes : 0] for _ in grid[:-1]]
    low = (slice(None), *np.ix_(*ends), slice(modes))
    for layer in range(LAYERS):
        spectral = jax.lax.complex(*weights[f"layers.{layer}.spectral"])
        spectrum = jnp.fft.rfftn(h, axes=axes)[..., :modes, :]
        kept = spectrum[low]
        mixed = jnp.einsum("moi,bmi->bmo", spectral, kept.reshape(len(h), -1, h.shape[-1]))
        mixed = jnp.zeros_like(spectrum).at[low].set(mixed.reshape(kept.shape)) if ends else mixed
        bypass = dense(weights, f"layers.{layer}.bypass", h)
        h = jax.nn.selu(bypass + jnp.fft.irfftn(mixed, grid, axes))
    output = dense(weights, "projection", h.reshape(len(h), -1, h.shape[-1]))
    return output if points is None else jnp.take_along_axis(output[..., 0], points[:, None], 1)


def initial_weights(task):
    m, shapes = task.width, {}
    if task.model == "don":
        for name, first in (("branch", task.inputs), ("trunk", task.locations)):
            shapes |= {f"{name}.{layer}.weight": (m, m) for layer in TOWER}
            shapes[f"{name}.hidden.0.weight"] = (m, first.shape[1])
    else:
        modes = task.modes * (2 * task.modes - 1) ** (task.inputs.ndim - 3)
        shapes = {"lift.weight": (m, task.inputs.shape[1]), "projection.weight": (task.fields, m)}
        for layer in range(LAYERS):
            shapes[f"layers.{layer}.bypass.weight"] = (m, m)
            shapes[f"layers.{layer}.spectral"] = (2, modes, m, m)
    rng = np.random.default_rng(0)
    weights = {"bias": jnp.zeros(1)} if task.model == "don" else {}
    for name, shape in shapes.items():
        weights[name] = jnp.array(rng.standard_normal(shape, np.float32) / (2 * shape[-1]) ** 0.5)
        if name.endswith("weight"):
            weights[name.replace("weight", "bias")] = jnp.zeros(shape[0])
    return weights


class Peer:
    def __init__(self, task, device):
        jax.config.update("jax_platforms", device)
        jax.config.update(
            "jax_default_matmul_precision", "high" if task.model == "fno" else "highest"
        )
        self.task, self.rng = task, np.random.default_rng(0)
        self.model = {"don": don, "fno": partial(fno, modes=task.modes)}[task.model]
        # The FNO's fields go last once, here: a transposition inside the step slows XLA badly.
        self.axes = (0, 2, 1) if task.model == "fno" and task.points is None else None
        values = task.values.transpose(self.axes) if self.axes else task.values
        self.data = jax.device_put(
            (task.inputs, task.locations, values, task.functions, task.points)
        )
        self.optimiser = optax.adam(task.learning_rate)
        self.weights = initial_weights(task)
        self.state = self.optimiser.init(self.weights)

    def train(self, steps):
        total, size = len(self.task.values), self.task.batch_size
        order = None
        if size < total:
            order = np.stack([self.rng.choice(total, size, replace=False) for _ in range(steps)])
        (self.weights, self.state), losses = self._loop(
            steps, self.weights, self.state, self.data, order
        )
        losses.block_until_ready()

    def adopt(self, weights):
        self.weights = jax.device_put(weights)

    def predict(self):
        prediction = np.asarray(self._predict(self.weights, self.data))
        return prediction.transpose(self.axes) if self.axes else prediction

    @partial(jax.jit, static_argnums=(0, 1), donate_argnums=(2, 3))
    def _loop(self, steps, weights, state, data, order):
        def step(carried, rows):
            weights, state = carried
            loss, gradient = jax.value_and_grad(self._loss)(weights, data, rows)
            updates, state = self.optimiser.update(gradient, state)
            return (optax.apply_updates(weights, updates), state), loss

        return jax.lax.scan(step, (weights, state), order, length=steps)

    @partial(jax.jit, static_argnums=0)
    def _predict(self, weights, data):
        return self._forward(weights, data, None)[0]

    def _loss(self, weights, data, rows):
        prediction, values = self._forward(weights, data, rows)
        return jnp.mean((prediction - values) ** 2)

    def _forward(self, weights, data, rows):
        inputs, locations, values, functions, points = data
        if rows is not None:
            inputs, values = inputs[functions[rows]], values[rows]
            points = None if points is None else points[rows]
        elif len(functions) > len(inputs):
            inputs = inputs[functions]
        return self.model(weights, inputs, locations, points), values
