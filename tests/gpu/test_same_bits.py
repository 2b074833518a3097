"""A run repeats itself on a GPU, replayed or not, and leaves torch's switches as they were."""

import pytest
import synthetic
import torch
from devices import distance, needs_gpu, on_each_device, torchs_kernels  # noqa: F401
from plain import Plain
from synthetic import flat, losses, noise
from torch.utils._python_dispatch import TorchDispatchMode

from widthlab.kernels import scope, transforms
from widthlab.training import probe

pytestmark = pytest.mark.usefixtures("torchs_kernels")
OWN = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.first, self.last = nn.Conv1d(1, width, 5, padding=2), nn.Conv1d(width, 1, 1)

    def forward(self, u):
        h = self.first(u).tanh()
        return self.last(h + h.index_select(2, torch.arange(h.shape[2], device=u.device) % 3))

def build(width, input_shape, output_shape):
    return Net(width)
"""


@pytest.fixture(scope="module")
def factory(tmp_path_factory):
    file = tmp_path_factory.mktemp("own") / "gathering.py"
    file.write_text(OWN)
    return f"{file}:build"


@on_each_device
@pytest.mark.parametrize("keys", [{}, {"batch_size": 30, "points": 1}, {"points": 9}], ids=str)
@pytest.mark.parametrize(
    ("model", "precision"), [("don", "fp32"), ("fno", "fp32"), ("fno", "fp16"), ("own", "fp32")]
)
def test_the_same_bits_twice_replayed_or_not(model, precision, keys, device, factory):
    keys = keys | {"precision": precision, "schedule": "cosine", "steps": 8, "factory": factory}
    dataset = noise((16,), gaps=0.1, samples=300 if device == "cuda" else 40)
    trainers = [synthetic.trainer(dataset, model, 20, device=device, **keys) for _ in range(3)]
    first, *others = (losses(each, 8, replay=each is not trainers[2]) for each in trainers)
    assert others == [first, first]
    assert all(torch.equal(flat(each), flat(trainers[0])) for each in trainers[1:])


@on_each_device
@pytest.mark.parametrize("model", ["don", "fno"])
def test_fp32_means_fp32_whatever_the_user_has_allowed(model, device):
    keys = {"device": device, "precision": "fp32", "activation": "tanh"}
    trainer = synthetic.shake(synthetic.trainer(noise((64,), samples=64), model, 64, **keys))
    data, plain = trainer.source, Plain(trainer)
    (plain(data.inputs.cpu()) - data.targets.cpu().flatten(1)).square().mean().backward()
    with scope.tf32(device == "cuda"):
        trainer.gradient(slice(0, 64))
    for name, weight in trainer.network.named_parameters():
        assert distance(weight.grad, plain.weights[name].grad) < 1e-4, name


@needs_gpu
@pytest.mark.parametrize("model", ["don", "fno"])
def test_curvature_repeats_on_cuda(model):
    trainer = synthetic.trainer(noise(samples=40), model, device="cuda", points=9)
    assert probe.measure(trainer) == probe.measure(trainer)


class Collisions(TorchDispatchMode):
    """The most terms, other than zeros, that an atomic sum of a GPU would add to one place."""

    most = 0

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        if operation.__name__.startswith(("scatter_add", "index_add")):
            into, dim, index, terms = arguments
            counts = operation(torch.zeros_like(into), dim, index, (terms != 0).to(terms.dtype))
            self.most = max(self.most, int(counts.abs().max()))
        return operation(*arguments, **keywords or {})


@pytest.mark.parametrize("path", ["fp16", "fp32", "fft"])
@pytest.mark.parametrize("points", [1, 50])
def test_no_atomic_sum_of_the_fno_has_two_terms_whose_order_could_vary(monkeypatch, points, path):
    if path == "fft":
        monkeypatch.setattr(transforms, "suits_matrices", lambda _: False)
        monkeypatch.setattr(transforms, "transform", transforms.transform.__wrapped__)
    dataset = noise((6, 5), (4, 9), channels=(1, 2), gaps=0.3)
    trainer = synthetic.trainer(
        dataset, "fno", points=points, precision=path.replace("fft", "fp32")
    )
    with Collisions() as collisions:
        trainer.gradient(slice(0, 7))
    assert collisions.most == 1


def switches():
    matmul, cudnn = torch.backends.cuda.matmul, torch.backends.cudnn
    return {
        "tf32": (matmul.allow_tf32, cudnn.allow_tf32, torch.get_float32_matmul_precision()),
        "fp16 sums": (
            matmul.allow_fp16_reduced_precision_reduction,
            matmul.allow_fp16_accumulation,
        ),
        "cudnn": (cudnn.benchmark, cudnn.deterministic),
        "strict": torch.are_deterministic_algorithms_enabled(),
        "fill": torch.utils.deterministic.fill_uninitialized_memory,
        "new": (matmul.fp32_precision, cudnn.conv.fp32_precision),
    }


@pytest.mark.parametrize("users", ["highest", "high", "medium"])
@pytest.mark.parametrize("capturable", [True, False])
def test_a_step_sets_the_gpus_switches_and_puts_them_back(monkeypatch, capturable, users):
    trainer, seen = synthetic.trainer(noise(), "fno", device="meta", optimiser="gd"), []
    trainer.network.capturable = capturable  # a user's model is not
    trainer.network.lift.bias.register_hook(lambda _: seen.append(switches()))
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    with scope.tf32(False):  # puts back what this test changes
        torch.set_float32_matmul_precision(users)
        torch.backends.cudnn.allow_tf32 = True
        before = switches()
        next(trainer.steps())
        assert switches() == before
    (inside,) = seen
    assert inside | {"new": None} == {
        "tf32": (False, False, "highest"),
        "fp16 sums": (False, False),
        "cudnn": (False, True),
        "strict": not capturable,
        "fill": False,
        "new": None,
    }
    assert scope.active() is None
