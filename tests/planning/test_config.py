import re

import pytest
import yaml
from snakemake.utils import update_config
from studies import ROOT

from widthlab import WidthlabError
from widthlab.data.equations.antiderivative import Antiderivative
from widthlab.data.equations.burgers import Burgers
from widthlab.data.equations.diffusion_reaction import DiffusionReaction
from widthlab.data.own_generator import OwnGenerator
from widthlab.engine.fingerprint import settings_read
from widthlab.models.own import OwnModel
from widthlab.studies.config import Config
from widthlab.studies.keys import training_keys
from widthlab.studies.planning import plan_study, shipped_config, whole_config
from widthlab.studies.width.config import StudyAxes
from widthlab.training.settings import Training


def planned(text, **where):
    return plan_study(whole_config({"device": "cpu"} | yaml.safe_load(text)), **where)


def mine(keys):
    entry = {"widths": [4], "seeds": [0], "problems": {"antiderivative": {}}}
    update_config(entry, yaml.safe_load(f"{{{keys}}}"))
    return planned(yaml.safe_dump({"studies": {"s": entry}}, sort_keys=False)).plan.jobs["train"]


def test_the_defaults_are_the_papers_settings():
    jobs = planned("study: paper").plan.jobs["train"].values()
    keys = ("steps", "learning_rate", "batch_size", "points", "activation", "schedule", "log_every")
    found = {
        (run["model"], run["problem"], *map((run["training"] | run["architecture"]).get, keys))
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
    assert planned(f"study: {name}").plan.targets()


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
        ("parametrisation: mup, optimiser: gd", "not for gd"),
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
    schemas = Config, StudyAxes, OwnModel, Antiderivative, DiffusionReaction, Burgers, OwnGenerator
    assert listed == {"kind", *training_keys(), *(k for s in schemas for k in s.model_fields)}


def test_a_default_depth_written_out_is_the_same_run():
    assert mine("don: {depth: 3}, fno: {depth: 4}").keys() == mine("").keys()


def quick(overlay):
    jobs = planned(f"{{study: quick, Studies: {{QUICK: {{{overlay}}}}}}}").plan.jobs["train"]
    return {job.settings["model"]: job.settings for job in jobs.values()}


def test_an_overlay_in_another_letter_case_merges():
    fno = quick("FNO: {Steps: 100}, Problems: {Burgers: {GRID: 16}}")["fno"]
    assert (fno["training"]["steps"], fno["training"]["batch_size"]) == (100, 32)
    assert fno["architecture"]["modes"] == 8
    assert mine("fno: {steps: 5, modes: 3}, FNO: {STEPS: 7}").keys() == (
        mine("fno: {steps: 7, modes: 3}").keys()
    )


def test_a_plain_key_that_every_section_hides_is_refused():
    with pytest.raises(WidthlabError, match=r"set don\.steps and fno\.steps instead"):
        quick("steps: 100")
    assert mine("steps: 100, don: {steps: 5}, fno: {steps: 6}")  # a default, and then exceptions


def test_a_model_may_have_its_own_widths():
    jobs = mine("don: {widths: [8, 16]}").values()
    found = sorted((job.settings["model"], job.settings["width"]) for job in jobs)
    assert found == [("don", 8), ("don", 16), ("fno", 4)]


def test_a_folder_named_like_a_number_keeps_its_name_or_is_refused():
    config = whole_config({"results": 2024_01, "device": "cpu"}, ["--config", "results=2024_01"])
    assert str(plan_study(config).plan.folder) == "2024_01/quick"
    with pytest.raises(WidthlabError, match="put it in quotes"):
        planned("results: 2024_01")


def test_every_training_key_is_read_by_a_runs_code_and_so_counts_at_its_default():
    job, *_ = mine("").values()
    assert set(Training.model_fields) <= settings_read(*job.code)
