# Held-out errors, baselines and the summary table.


rule evaluate:
    """One job for a model's runs on a problem: starting torch costs more than most evaluations."""
    input:
        data=planned("evaluate", "data"),
        runs=planned("evaluate", "runs"),
    output:
        evaluation=RESULTS / "evaluations/{name}.nc",
    log:
        RESULTS / "logs/evaluate/{name}.log",
    conda:
        CONDA
    resources:
        mem_mb=resource("evaluate", "mem_mb"),
        runtime=resource("evaluate", "runtime"),
    params:
        command=command("evaluate"),
    shell:
        "{params.command:q}"


rule baselines:
    input:
        data=planned("baselines", "data"),
    output:
        baselines=RESULTS / "baselines/{name}.nc",
    log:
        RESULTS / "logs/baselines/{name}.log",
    conda:
        CONDA
    resources:
        mem_mb=resource("baselines", "mem_mb"),
        runtime=resource("baselines", "runtime"),
    params:
        command=command("baselines"),
    shell:
        "{params.command:q}"


rule summary:
    input:
        evaluations=planned("summary", "evaluations"),
        baselines=planned("summary", "baselines"),
        stamp=stamp("summary"),
    output:
        summary=RESULTS / "summary.nc",
        table=RESULTS / "summary.csv",
        errors=RESULTS / "errors.csv",
        answer=RESULTS / "answer.csv",
    log:
        RESULTS / "logs/summary.log",
    localrule: True
    conda:
        CONDA
    resources:
        mem_mb=resource("summary", "mem_mb"),
        runtime=resource("summary", "runtime"),
    params:
        command=command("summary"),
    shell:
        "{params.command:q}"
