"""neuraloperator's FNO as a user's model, through the workflow."""

import xarray as xr
from studies import ROOT, Study


def test_neuraloperators_fno_learns(tmp_path):
    study = Study(
        tmp_path,
        models=["theirs"],
        own_models={"theirs": f"{ROOT / 'examples' / 'neuralop_fno.py'}:build"},
        problems={"heat": {"generator": f"{ROOT / 'examples' / 'heat.py'}:generate"}},
        widths=[8],
        steps=200,
        learning_rate=0.01,
        schedule="cosine",
    )
    study.run("results/t/summary.nc")
    summary = xr.load_dataset(study.out / "summary.nc")
    assert summary.test_rel_l2.item() < 0.2 * summary.mean_rel_l2.item()
