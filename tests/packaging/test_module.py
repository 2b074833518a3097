"""The workflow as a module of another one."""

import pandas as pd
import yaml
from studies import BIN, TINY, Study

HOST = """
from widthlab.paths import ROOT

configfile: "host.yaml"

rule best:
    default_target: True
    input: "first/t/summary.csv"
    output: "best.csv"
    shell: "cp {input} {output}"

module first:
    snakefile: ROOT / "workflow" / "Snakefile"
    config: config["first"]

use rule * from first exclude all as first_*

module second:
    snakefile: ROOT / "workflow" / "Snakefile"
    config: config["second"]

use rule * from second exclude all as second_*
"""


def test_a_host_runs_the_study_in_its_own_config(tmp_path):
    host = Study(tmp_path)
    (tmp_path / "Snakefile").write_text(HOST)
    config = {
        name: {"results": name, "studies": {"t": TINY | {"widths": [width]}}}
        for name, width in [("first", 3), ("second", 5)]
    }
    (tmp_path / "host.yaml").write_text(yaml.safe_dump(config))

    host.call([BIN / "snakemake", "--cores", "2"])
    assert list(pd.read_csv(tmp_path / "best.csv").width) == [3]
    assert "Nothing to be done" in host.call([BIN / "snakemake", "--dry-run"])
    second = host.call([BIN / "snakemake", "--dry-run", "second/t/summary.csv"])
    assert "rule second_train" in second
    assert "width5" in second
