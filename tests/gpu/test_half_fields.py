"""The FNO in 16 bits is the plain float64 model but for rounding, and suits a CUDA graph."""

import weakref
from collections import Counter

import pytest
import synthetic
import torch
from devices import distance, on_each_device
from plain import Plain
from synthetic import noise
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from widthlab.kernels import half_layer, scope
from widthlab.kernels.activations import ACTIVATIONS
from widthlab.models.network import At


def compare(dataset, device="cpu", size=1, micro_batch=None, within=1e-2, **keys):
    """The loss and gradients of one step, for residuals of about this size."""
    keys = {"activation": "tanh", "precision": "fp16", "device": device} | keys
    trainer = synthetic.shake(synthetic.trainer(dataset, "fno", **keys), 0.2)
    trainer.micro_batch = micro_batch or trainer.micro_batch
    data, plain, loss = trainer.source, Plain(trainer), trainer.loss
    trainer.loss = lambda *arguments: size * loss(*arguments)
    prediction = plain(data.inputs.cpu())
    if data.points is not None:
        prediction = prediction.gather(1, data.points.cpu())
    expected = size * (prediction - data.targets.cpu().flatten(1)).square().mean()
    expected.backward()

    found, _ = trainer.gradient(slice(0, len(data)))
    assert trainer.precision == "fp16"
    assert found.dtype == torch.float32
    assert float(found) == pytest.approx(expected.item(), rel=2e-3, abs=0)
    errors = {
        name: distance(weight.grad, plain.weights[name].grad)
        for name, weight in trainer.network.named_parameters()
    }
    assert 1e-5 < max(errors.values()) < within, errors


@on_each_device
@pytest.mark.parametrize("padding", [0, 0.3])
@pytest.mark.parametrize(
    "grid", [(64,), (63,), (15,), (4,), (8192,), (8, 8), (7, 10), (34, 33), (5, 4, 6)], ids=str
)
def test_grids(grid, padding, device):
    compare(noise(grid), device, padding=padding)


@on_each_device
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations(activation, device):
    # Where the slope jumps, rounding moves a few points to the other side.
    within = 6e-2 if activation in ("relu", "selu") else 1e-2
    compare(noise((40,), samples=30), device, activation=activation, within=within)


@on_each_device
@pytest.mark.parametrize(
    "keys",
    [
        {"points": 1},
        {"points": 3, "micro_batch": 2},
        {"depth": 1, "modes": 1},
        {"width": 16, "parametrisation": "standard"},
        {"width": 130, "depth": 2, "modes": 3, "parametrisation": "mup"},
    ],
    ids=str,
)
@pytest.mark.parametrize(("grid", "input_grid"), [((12,), None), ((6, 5), (4, 4))], ids=str)
def test_channels_fields_and_settings(grid, input_grid, keys, device):
    compare(noise(grid, input_grid, times=9, channels=(17, 2)), device, **keys)


@on_each_device
@pytest.mark.parametrize("size", [1e-20, 1e12])
def test_gradients_are_as_good_at_any_size(size, device):
    compare(noise(), device, size)


@pytest.mark.parametrize("grid", [(12,), (5, 4, 6)], ids=str)
def test_with_the_16_bit_products_that_a_gpu_calls(monkeypatch, grid):
    monkeypatch.setattr(half_layer, "_widened", lambda tensor: tensor)
    compare(noise(grid))


@on_each_device
@pytest.mark.parametrize("points", [None, 1])
@pytest.mark.parametrize("grid", [(9,), (6, 5), (4, 5, 4)], ids=str)
def test_the_inputs_gradient_may_be_asked_twice(grid, points, device):
    keys = {"padding": 0.3, "activation": "gelu", "device": device}
    trainer = synthetic.trainer(noise(grid, channels=(2, 2)), "fno", **keys)
    u, plain = trainer.source.inputs.clone().requires_grad_(), Plain(synthetic.shake(trainer, 0.2))
    at = points and At(torch.arange(len(u), device=device)[:, None])
    outputs = plain(u.cpu())
    (expected,) = torch.autograd.grad((outputs.diagonal() if at else outputs).sin().sum(), u)
    with scope.fast(trainer.device, "fp16"):
        total = trainer.network(u, at).sin().sum()
        for _ in range(2):
            assert distance(torch.autograd.grad(total, u, retain_graph=True)[0], expected) < 5e-3


def test_an_fno_with_too_many_modes_for_a_matrix_stays_in_fp32():
    trainer = synthetic.trainer(noise((4096,)), "fno", 2, modes=2000, precision="fp16")
    assert trainer.precision == "fp32"


class Census(TorchDispatchMode):
    """Counts the operations that write memory, and the most bytes alive at once."""

    def __init__(self):
        super().__init__()
        self.operations, self.alive, self.peak = Counter(), {}, 0

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        result = operation(*arguments, **keywords or {})
        if not operation.is_view and not any(w in str(operation) for w in ("empty", "view")):
            self.operations[str(operation)] += 1
        for tensor in tree_leaves(result):
            if isinstance(tensor, torch.Tensor):
                storage = tensor.untyped_storage()
                if id(storage) not in self.alive:
                    self.alive[id(storage)] = storage.nbytes()
                    weakref.finalize(storage, self.alive.pop, id(storage))
        self.peak = max(self.peak, sum(self.alive.values()))
        return result


def on_meta(dataset, width, **keys):
    """The meta device refuses what a CUDA graph forbids: reading a value, or shapes that vary."""
    return synthetic.trainer(dataset, "fno", width, device="meta", **{"precision": "fp16"} | keys)


@pytest.mark.parametrize("keys", [{}, {"points": 1, "padding": 0.2}, {"loss": "relative"}])
@pytest.mark.parametrize("grid", [(12,), (9, 8), (4, 5, 6)], ids=str)
def test_a_gradient_never_needs_the_host_and_a_second_one_makes_no_constant(grid, keys):
    trainer = on_meta(noise(grid, channels=(1, 2), gaps=0.1), 20, depth=2, **keys)
    rows = torch.arange(3, device="meta")
    trainer.gradient(rows)
    with Census() as census:
        assert all(value.is_meta for value in trainer.gradient(rows))
    assert not any("lift_fresh" in name for name in census.operations)


def test_a_narrow_step_takes_few_kernels():
    trainer = on_meta(noise((100,)), 10)
    trainer.gradient(slice(0, 7))
    with Census() as census:
        trainer.gradient(slice(0, 7))
    census.operations["aten.linalg_vector_norm.default"] = 4  # a GPU takes all weights' at once
    assert census.operations.total() <= 120


@pytest.mark.parametrize(
    ("precision", "activation"), [("fp16", "selu"), ("fp16", "gelu"), ("fp32", "selu")]
)
def test_the_papers_widest_run_holds_less_than_4_gb(precision, activation):
    dataset = noise((100,), times=100, samples=1)
    dataset = dataset.isel(sample=[0] * 5000 + [1, 2, 3, 4])
    keys = {"precision": precision, "activation": activation, "batch_size": 4000}
    trainer = on_meta(dataset, 500, **keys)
    data, optimiser = trainer.source, trainer.optimiser
    held = data.inputs, data.targets, *optimiser.weights, *optimiser.state.values()
    with Census() as census:
        census.alive = {id(t.untyped_storage()): t.nbytes for t in held}
        trainer.gradient(torch.arange(4000, device="meta"))
    assert trainer.micro_batch >= 800
    assert 2e9 < census.peak < 3.4e9  # the rest is for the allocator and for checking the rounding
