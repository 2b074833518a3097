"""Held-out errors, baselines and the summary table."""


rule evaluate:
    """One job for a model's runs on a problem: starting torch costs more than most evaluations."""
    input:
        inputs("evaluate"),
    output:
        OUT + "/evaluations/{name}.nc",
    log:
        OUT + "/logs/evaluate/{name}.log",
    conda:
        CONDA
    resources:
        mem_mb=resource("evaluate", "mem_mb"),
        runtime=resource("evaluate", "runtime"),
    params:
        script=script("evaluate"),
        order=order("evaluate"),
    shell:
        COMMAND


rule baselines:
    input:
        inputs("baselines"),
    output:
        OUT + "/baselines/{name}.nc",
    log:
        OUT + "/logs/baselines/{name}.log",
    conda:
        CONDA
    resources:
        mem_mb=resource("baselines", "mem_mb"),
        runtime=resource("baselines", "runtime"),
    params:
        script=script("baselines"),
        order=order("baselines"),
    shell:
        COMMAND


rule summary:
    input:
        stamped_inputs("summary"),
    output:
        OUT + "/summary.nc",
        OUT + "/summary.csv",
    log:
        OUT + "/logs/summary.log",
    localrule: True
    conda:
        CONDA
    resources:
        mem_mb=resource("summary", "mem_mb"),
        runtime=resource("summary", "runtime"),
    params:
        script=script("summary"),
        order=order("summary"),
    shell:
        COMMAND
