"""The Triton kernel: its values, interpreted or on a GPU, and its builds for three GPUs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import synthetic
import torch
from devices import distance, needs_gpu, needs_triton
from synthetic import flat, losses, noise

from widthlab.kernels import trial
from widthlab.kernels.activations import ACTIVATIONS
from widthlab.kernels.tilings import Shape, Tiling

pytestmark = needs_triton
SHARED_MEMORY = {80: 163 * 1024, 89: 99 * 1024, 90: 227 * 1024}  # the most for one block


def fused_everywhere(trainer):
    trainer.gradient(slice(0, 2))
    layer = trainer.network.half_layer
    layer.tilings = {shape: shape.tilings()[0] for shape in layer.lines}
    return trainer


def interpreted():
    """Tiles that do not divide their axes, then whole networks, then a NaN."""
    from widthlab.kernels.triton_layer import triton_layer

    def layer(operands):
        return triton_layer(operands, Tiling(16, 32, 32, 4, 1))

    for activation in ACTIVATIONS:
        for backward in (False, True):
            shape = Shape(21, 48, 48, 18, activation, backward, True, True)
            operands = trial.made_up(shape, 1, torch.device("cpu"))
            assert trial.agrees(layer, operands), shape
            operands.h[0, 3, 5] = torch.nan
            assert layer(operands).fields[0, 3].isnan().all(), shape

    for grid, activation in (((40,), "tanh"), ((3, 6), "gelu"), ((2, 2, 5), "softplus")):
        keys = {"activation": activation, "depth": 2, "precision": "fp16"}
        fused, plain = (
            synthetic.shake(synthetic.trainer(noise(grid, times=2), "fno", 20, **keys), 0.2)
            for _ in range(2)
        )
        for trainer in (fused_everywhere(fused), plain):
            trainer.gradient(slice(0, 2))
        pairs = zip(fused.network.parameters(), plain.network.parameters(), strict=True)
        assert 0 < max(distance(ours.grad, theirs.grad) for ours, theirs in pairs) < 1e-2


def test_the_interpreter_on_the_cpu_gives_torchs_values():
    # Triton reads this variable when it is imported.
    variables = {"TRITON_INTERPRET": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, Path(__file__)], env=os.environ | variables, check=True)


def built(shape, tiling, capability):
    """As a launch would build it: pointers are aligned, and None is a constant."""
    import triton
    from triton.backends.compiler import GPUTarget

    from widthlab.kernels.triton_layer import arguments, kernel

    given = arguments(trial.made_up(shape, 1, torch.device("cpu")), tiling)[1]
    constants = {name: value for name, value in given.items() if not torch.is_tensor(value)}
    types = {name: "constexpr" if name in constants else "*fp16" for name in kernel.arg_names}
    aligned = {(n,): [["tt.divisibility", 16]] for n, of in enumerate(types.values()) if "*" in of}
    return triton.compile(
        triton.compiler.ASTSource(kernel, types, constants, aligned),
        GPUTarget("cuda", capability, 32),
        {"num_warps": tiling.warps, "num_stages": tiling.stages},
    )


@pytest.mark.parametrize(
    ("capability", "shape"),
    [
        (80, Shape(63, 16, 16, 18, "gelu", True, False, True)),
        (89, Shape(256, 64, 64, 32, "selu", True, True, True)),
        (89, Shape(100, 512, 512, 32, "selu", True, True, True)),
        (90, Shape(256, 512, 512, 32, "selu", False, True, True)),
    ],
    ids=["sm_80", "sm_89 narrow", "sm_89 wide", "sm_90"],
)
def test_it_builds_without_a_gpu_and_fits_shared_memory(capability, shape):
    for tiling in shape.tilings():
        binary = built(shape, tiling, capability)
        assert 0 < binary.metadata.shared <= SHARED_MEMORY[capability]
        assert "mma" in binary.asm["ptx"]
        assert "atom." not in binary.asm["ptx"]


@needs_gpu
def test_on_cuda_the_trial_passes_and_fused_steps_repeat_and_follow_torchs():
    keys = {"device": "cuda", "activation": "selu", "depth": 2}
    dataset = noise((100,), samples=2000)
    fused, again, plain = (synthetic.trainer(dataset, "fno", 50, **keys) for _ in range(3))
    plain.network.fuse = lambda *_: {}
    found = losses(fused, 20)
    assert fused.stretches[0].fused, "no tiling was both sound and faster"
    assert found == losses(again, 20, replay=False)
    assert torch.equal(flat(fused), flat(again))
    assert found == pytest.approx(losses(plain, 20), rel=2e-3)


if __name__ == "__main__":
    interpreted()
