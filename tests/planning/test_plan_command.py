import re

from studies import Study


def test_plan_counts_jobs_and_foresees_the_disk(tmp_path):
    study = Study(tmp_path, models=["fno"], widths=[150])
    printed = study.widthlab("plan")
    assert "train: 1" in printed
    assert re.search(r"Time: \d+:\d\d:\d\d.*Peak memory: [\d.]+ GB", printed, re.DOTALL)
    study.train()
    used = sum(file.stat().st_size for file in study.out.rglob("*") if file.is_file())
    assert 0.5 < float(re.search(r"Disk: ([\d.]+) GB", printed)[1]) * 1e9 / used < 2
    assert "No training is left" in study.widthlab("plan")
