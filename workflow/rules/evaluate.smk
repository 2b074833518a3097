# Held-out errors, baselines and the summary table.


rule evaluate:
    """One job for a model's runs on a problem: starting torch costs more than most evaluations."""
    input:
        inputs("evaluate"),
    output:
        RESULTS / "evaluations/{name}.nc",
    log:
        RESULTS / "logs/evaluate/{name}.log",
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
        RESULTS / "baselines/{name}.nc",
    log:
        RESULTS / "logs/baselines/{name}.log",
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
        RESULTS / "summary.nc",
        RESULTS / "summary.csv",
    log:
        RESULTS / "logs/summary.log",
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
