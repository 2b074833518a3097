# One job per run. Its checkpoint is no declared output, so Snakemake never deletes it.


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
