# One job per run. Its checkpoint is no declared output, so Snakemake never deletes it.

import re


rule train:
    input:
        data=planned("train", "data", timeless=True),
    output:
        run=RESULTS / "runs/{name}.nc",
    log:
        RESULTS / "logs/train/{name}.log",
    conda:
        CONDA
    threads: resource("train", "threads")
    resources:
        gpu=resource("train", "gpu"),
        mem_mb=resource("train", "mem_mb"),
        runtime=resource("train", "runtime"),
    params:
        command=command("train"),
    shell:
        "{params.command:q}"


# On a cluster, `train` is sent to the partition with GPUs. Runs that need none have their own rule.
SMALL = [re.escape(name) for name, run in PLAN.of_rule("train").items() if run.resources["small"]]
if SMALL:

    use rule train as train_small with:
        wildcard_constraints:
            name="|".join(SMALL),

    ruleorder: train_small > train
