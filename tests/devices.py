"""For the tests that run on a GPU where there is one."""

from importlib.util import find_spec

import pytest
import torch

from widthlab.kernels import verdicts

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
needs_triton = pytest.mark.skipif(not find_spec("triton"), reason="no Triton")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])


@pytest.fixture
def torchs_kernels(monkeypatch):
    """Spare a GPU the fused layer's trial, which takes many seconds for each new shape."""
    monkeypatch.setattr(verdicts, "_machine", lambda _: [])


def distance(found, truth):
    found, truth = found.detach().cpu().double(), truth.detach().cpu().double()
    return float((found - truth).norm() / truth.norm().clamp(min=1e-300))
