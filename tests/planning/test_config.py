import re

import pytest
import yaml
from snakemake.utils import update_config
from studies import ROOT

from widthlab import WidthlabError
from widthlab.config.training import OwnModel
from widthlab.data.equations.antiderivative import Antiderivative
from widthlab.data.equations.burgers import Burgers
from widthlab.data.equations.diffusion_reaction import DiffusionReaction
from widthlab.data.own_generator import OwnGenerator
from widthlab.models import MODELS
from widthlab.studies.config import Config, Study
from widthlab.studies.planning import plan_study, shipped_config


def planned(text, **where):
    config = shipped_config() | {"device": "cpu"}
    update_config(config, yaml.safe_load(text))
    return plan_study(config, **where)


def mine(keys):
    entry = {"widths": [4], "seeds": [0], "problems": {"antiderivative": {}}}
    update_config(entry, yaml.safe_load(f"{{{keys}}}"))
    return planned(yaml.safe_dump({"studies": {"s": entry}}, sort_keys=False)).plan.jobs["train"]


def test_the_defaults_are_the_papers_settings():
    jobs = planned("study: paper").plan.jobs["train"].values()
    keys = ("steps", "learning_rate", "batch_size", "points", "activation", "schedule", "log_every")
    found = {
        (run["model"], run["problem"], *map(run["training"].get, keys))
        for run in (job.settings for job in jobs)
    }
    assert found == {
        (model, problem, 80_000, rate, batch, points, "selu", "constant", 100)
        for model, problem, rate, batch, points in [
            ("don", "antiderivative", 1e-3, 2000, 1),
            ("fno", "antiderivative", 1e-3, 2000, 1),
            ("don", "diffusion_reaction", 3e-4, 4000, 100),
            ("fno", "diffusion_reaction", 3e-4, 4000, "all"),
            ("don", "burgers", 1e-3, 800, "all"),
            ("fno", "burgers", 1e-3, 800, "all"),
        ]
    }


@pytest.mark.parametrize("name", shipped_config()["studies"])
def test_every_shipped_study_plans(name):
    assert planned(f"study: {name}").plan.targets


def test_auto():
    assert planned("{}").plan.study == "quick"
    assert planned("device: auto", cluster=True).plan.study == "paper"
    assert planned("studies: {s: {problems: [antiderivative]}}").plan.study == "s"
    with pytest.raises(WidthlabError, match="choose one"):
        planned("studies: {s: {problems: [burgers]}, t: {problems: [burgers]}}")


def test_later_levels_win():
    jobs = mine(
        "steps: 1, fno: {steps: 2}, variants: {a: {}, b: {don: {steps: 5}}},"
        "problems: {burgers: {source: generate, steps: 3, fno: {steps: 4}}}"
    )
    steps = {
        (job.settings["model"], job.settings["problem"], job.settings["training"]["steps"])
        for job in jobs.values()
    }
    assert steps == {
        *(("don", "antiderivative", 1), ("don", "antiderivative", 5), ("fno", "antiderivative", 2)),
        *(("don", "burgers", 3), ("don", "burgers", 5), ("fno", "burgers", 4)),
    }


@pytest.mark.parametrize(
    "spelling",
    [
        "learning_rate: 1e-3, steps: 8e4",
        "Learning-Rate: '0.001', STEPS: 80_000",
        "widths: 4, seeds: '0', models: 'FNO, don', activation: SELU",
        "problems: {antiderivative: null}, batch_size: All",
        "problems: [antiderivative], variants: {renamed: null}",
    ],
)
def test_other_spellings_give_the_same_runs(spelling):
    assert list(mine(spelling)) == list(mine(""))


def test_a_key_of_one_model_leaves_the_others_runs_alone():
    assert [name[:3] for name in set(mine("modes: 4")) & set(mine(""))] == ["don"]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("widht: 3", r"studies.s.widht is not a known key: did you mean widths\?"),
        ("fno: {mode: 3}", r"studies.s.fno.mode is not a known key: did you mean modes\?"),
        ("variants: {a: {step: 3}}", r"variants.a.step is not a known key: did you mean steps\?"),
        ("problems: {antiderivative: {sample: 3}}", r"antiderivative.sample .* samples\?.*steps"),
        ("problems: {burger: {}}", r"did you mean burgers\?"),
        ("widths: [0]", "studies.s.widths = 0: should be greater than or equal to 1"),
        ("widths: [4, 4]", "none twice"),
        ("widths: [4096]", "parameters; the limit is"),
        ("steps: true", "steps = True: a number is needed"),
        ("steps: 2.5", "steps = 2.5"),
        ("learning_rate: .nan", "learning_rate = nan"),
        ("batch_size: some", "batch_size = 'some': .* or should be 'all'"),
        ("activation: swish", "activation = 'swish': should be 'selu', 'tanh'"),
        ("models: [cnn]", "'cnn' is unknown"),
        ("batch_size: 2001", "only 2000 training"),
        ("points: 101", "only 100"),
        ("models: [don], modes: 4", "modes would do nothing"),
        ("final_rate: 0.1", "final_rate would do nothing"),
        ("parametrisation: mup, optimiser: gd", "adam only"),
        ("steps: 5, curvature_steps: [6]", "asks for step 6"),
        ("problems: {antiderivative: {samples: 1e9}}", "values; the limit is"),
        ("problems: {burgers: {source: generate, file: b.mat}}", "choose one"),
        ("problems: {mine: {file: absent.npz}}", "absent.npz"),
        ("problems: {'../up': {}}", r"\.\./up"),
        ("models: [m], own_models: {m: 'absent.py:build'}", "there is no file"),
        (f"models: [m], own_models: {{m: '{ROOT}/examples/heat.py:build'}}", "no such function"),
        (
            f"models: [m], own_models: {{m: '{ROOT}/examples/heat.py:generate'}}",
            "failed at width 4",
        ),
    ],
)
def test_a_bad_setting_is_named(keys, message):
    with pytest.raises(WidthlabError, match=message):
        mine(keys)


def test_the_configuration_page_lists_exactly_the_schemas_keys():
    page = (ROOT / "config" / "README.md").read_text()
    listed = {
        key
        for cell in re.findall(r"^\| (`[^|]+)\|", page, re.MULTILINE)
        for key in re.findall(r"`(\w+)`", cell)
    }
    schemas = Config, Study, OwnModel, Antiderivative, DiffusionReaction, Burgers, OwnGenerator
    assert listed == {key for schema in schemas for key in schema.model_fields}


def test_a_line_in_the_table_adds_a_model(monkeypatch):
    monkeypatch.setitem(MODELS, "third", MODELS["don"])
    (job,) = mine("models: [third], steps: 7").values()
    assert (job.settings["model"], job.settings["training"]["steps"]) == ("third", 7)


def test_a_default_depth_written_out_is_the_same_run():
    assert mine("don: {depth: 3}, fno: {depth: 4}").keys() == mine("").keys()
