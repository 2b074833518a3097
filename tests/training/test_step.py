from itertools import islice

import numpy as np
import pytest
import synthetic
import torch
from hypothesis import given
from hypothesis import strategies as st
from plain import Plain
from synthetic import losses, noise

from widthlab.data.functions import Scaling
from widthlab.models.network import parameter_groups
from widthlab.training.batches import batch_order
from widthlab.training.optimisers.adam import Adam
from widthlab.training.schedules import learning_rate
from widthlab.training.settings import Training

CPU = torch.device("cpu")


@pytest.mark.parametrize(("loss", "decay"), [("mse", 0), ("relative", 0.3)])
@pytest.mark.parametrize("optimiser", ["adam", "gd"])
@pytest.mark.parametrize("model", ["don", "fno"])
def test_twenty_steps_equal_torchs_optimiser_on_the_plain_model(model, optimiser, loss, decay):
    dataset = noise(channels=(1, 2), gaps=0.2)
    keys = {"schedule": "exponential", "final_rate": 0.1, "steps": 20, "learning_rate": 0.01}
    keys |= {"loss": loss, "weight_decay": decay, "optimiser": optimiser, "activation": "tanh"}
    trainer = synthetic.shake(synthetic.trainer(dataset, model, **keys))
    trainer.micro_batch = 3
    plain = Plain(trainer)
    groups = [
        {"params": [weight], "weight_decay": 0 if name.endswith("bias") else decay}
        for name, weight in plain.weights.items()
    ]
    theirs = {"adam": torch.optim.AdamW, "gd": torch.optim.SGD}[optimiser](groups, lr=0.01)
    schedule = torch.optim.lr_scheduler.ExponentialLR(theirs, 0.1 ** (1 / 20))
    truth, expected = torch.tensor(dataset.s.values[:7]).mT, []
    for _ in range(20):
        theirs.zero_grad()
        misfit = plain(dataset.u.values[:7, None]).view(truth.shape) - truth
        value = misfit[truth.isfinite()].square().mean()
        if loss == "relative":
            value = (misfit.nan_to_num().norm(dim=2) / truth.nan_to_num().norm(dim=2)).mean()
        value.backward()
        theirs.step()
        schedule.step()
        expected.append(value.item())
    np.testing.assert_allclose(losses(trainer, 20), expected, rtol=1e-4)


def test_complex_weights_get_the_update_of_their_parts():
    start = torch.randn(3, 2, generator=torch.manual_seed(0))
    model = torch.nn.ParameterList([torch.ones(1), torch.view_as_complex(start.clone())])
    parts = start.clone().requires_grad_()
    ours, theirs = Adam(parameter_groups(model), Training()), torch.optim.Adam([parts], lr=0.1)
    ours.rate.fill_(0.1)
    for _ in range(5):
        ours.zero_grad()
        theirs.zero_grad()
        for weight in (model[1], torch.view_as_complex(parts)):
            (weight**2 - 1j).abs().sum().backward()
        ours.step()
        theirs.step()
    torch.testing.assert_close(torch.view_as_real(model[1]), parts)


@given(total=st.integers(2, 50), share=st.floats(0, 0.99), start=st.integers(0, 100))
def test_batches_are_drawn_without_replacement_and_resume_anywhere(total, share, start):
    size = max(1, int(share * total))
    drawn = torch.stack(list(islice(batch_order(total, size, 0, 0, CPU), 200)))
    assert drawn.shape == (200, size)
    epoch = drawn[: total // size].flatten()
    assert len(epoch.unique()) == len(epoch)
    assert torch.equal(
        torch.stack(list(islice(batch_order(total, size, 0, start, CPU), 99))),
        drawn[start : start + 99],
    )


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"batch_size": 3},
        {"points": 2},
        {"optimiser": "gd"},
        {"learning_rate": 0.01},
        {"schedule": "cosine"},
        {"loss": "relative"},
        {"weight_decay": 0.1},
        {"warmup": 0.5},
        {"normalise": True},
        {"parametrisation": "mup"},
        {"activation": "gelu"},
        {"depth": 2},
        {"modes": 2},
        {"padding": 0.5},
    ],
    ids=str,
)
def test_the_same_settings_give_the_same_bits_and_every_setting_acts(change):
    def trained(**keys):
        return losses(synthetic.trainer(noise(), "fno", log_every=1, steps=5, **keys), 5)

    assert trained(**change) == trained(**change) != trained()


def test_schedules_end_at_the_final_rate():
    for schedule, halfway in (("exponential", 0.1), ("cosine", 0.505)):
        settings = Training(learning_rate=1, schedule=schedule, final_rate=0.01, steps=10)
        rates = [learning_rate(settings, step) for step in (0, 5, 10)]
        np.testing.assert_allclose(rates, [1, halfway, 0.01])


def test_a_constant_channel_gives_no_nan():
    dataset = noise(channels=(2, 2))
    dataset.u[..., 0], dataset.s[..., 1] = 0.1, 7.3
    assert np.isfinite(losses(synthetic.trainer(dataset, normalise=True, log_every=1), 3)).all()
    assert Scaling.of(np.full((4, 1, 3), 0.1, np.float32), True).std == [1]


def test_statistics_come_from_training_functions_only():
    dataset = noise()
    dataset.s[7:] += 1000
    scaling = synthetic.trainer(dataset, normalise=True).scalings[1]
    assert scaling.mean == pytest.approx(float(dataset.s[:7].mean()), abs=1e-6)


def test_functions_are_not_tiled_per_point():
    data = synthetic.trainer(noise((500,), samples=40), points=400).source
    assert data.inputs.shape == (40, 1, 500)
    assert data.targets.numel() == data.points.numel() == 40 * 400


@pytest.mark.parametrize("keys", [{"batch_size": 3}, {"points": 1, "padding": 0.2}, {"points": 4}])
@pytest.mark.parametrize("grid", [(12,), (40, 40)])
@pytest.mark.parametrize("model", ["don", "fno"])
def test_a_step_never_needs_the_host(model, grid, keys):
    """A CUDA graph forbids what the meta device refuses: reading a value, or shapes that vary."""
    dataset = noise(grid, tuple(size + 1 for size in grid), channels=(1, 2), gaps=0.1)
    trainer = synthetic.trainer(dataset, model, 40, device="meta", depth=2, optimiser="gd", **keys)
    assert next(trainer.steps()).is_meta


def test_a_warm_up_rises_to_the_rate_and_the_schedule_takes_the_other_steps():
    settings = Training(learning_rate=1, schedule="cosine", final_rate=0.01, steps=14, warmup=0.3)
    rates = [learning_rate(settings, step) for step in (0, 1, 3, 4, 9, 14)]
    np.testing.assert_allclose(rates, [0.25, 0.5, 1, 1, 0.505, 0.01])


def test_parameters_come_in_groups_by_role():
    def counts(network):
        return {role: len(group) for role, group in parameter_groups(network).items() if group}

    don, fno = (synthetic.trainer(noise(), model).network for model in ("don", "fno"))
    assert counts(don) == {"input": 2, "hidden": 4, "output": 2, "bias": 9}
    assert counts(fno) == {"input": 1, "hidden": 4, "spectral": 4, "output": 1, "bias": 6}
    own = torch.nn.Sequential(*(torch.nn.Linear(2, 2) for _ in range(4)), torch.nn.LayerNorm(2))
    assert counts(own) == {"input": 1, "hidden": 2, "output": 1, "bias": 6}


@pytest.mark.parametrize(("offset", "scale"), [(6.371e6, 1), (0, 1e20), (0, 1e-25)])
def test_offset_and_scale_come_off_before_the_rounding(offset, scale):
    dataset = noise()
    moved = dataset.assign(s=offset + scale * dataset.s.astype(float))
    plain, other = (synthetic.trainer(d, normalise=True, points=8) for d in (dataset, moved))
    np.testing.assert_allclose(losses(other, 10), losses(plain, 10), rtol=1e-5)
