import re

import pytest
from studies import Study

from widthlab.cli.main import main


def test_plan_counts_jobs_and_foresees_the_disk(tmp_path):
    study = Study(tmp_path, models=["fno"], widths=[150])
    printed = study.widthlab("plan")
    assert "train: 1" in printed
    assert re.search(r"Time: \d+:\d\d:\d\d.*Peak memory: [\d.]+ GB", printed, re.DOTALL)
    study.train()
    used = sum(file.stat().st_size for file in study.out.rglob("*") if file.is_file())
    assert 0.5 < float(re.search(r"Disk: ([\d.]+) GB", printed)[1]) * 1e9 / used < 2
    assert "No training is left" in study.widthlab("plan")


@pytest.mark.parametrize(
    ("text", "cause"), [(None, "No such file"), ("studies:\n\tt: {}", "line 2"), ("", "top level")]
)
def test_an_unreadable_config_is_named_with_the_cause(tmp_path, text, cause):
    if text is not None:
        (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(SystemExit, match=f"(?s)config .*mine.yaml: .*{cause}"):
        main(["plan", "--configfile", str(tmp_path / "mine.yaml")])
