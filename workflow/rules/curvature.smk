# The theory study: one job per model, setting, width and seed, then what is made from them.


rule curvature:
    input:
        timeless_inputs("curvature"),
    output:
        RESULTS / "curvature/{name}.nc",
    log:
        RESULTS / "logs/curvature/{name}.log",
    conda:
        CONDA
    resources:
        mem_mb=resource("curvature", "mem_mb"),
        runtime=resource("curvature", "runtime"),
    params:
        script=script("curvature"),
        order=order("curvature"),
    shell:
        COMMAND


rule theory_tables:
    input:
        stamped_inputs("theory_tables"),
    output:
        RESULTS / "theory.csv",
        RESULTS / "theory_slopes.csv",
        RESULTS / "theory_verdicts.csv",
    log:
        RESULTS / "logs/theory_tables.log",
    localrule: True
    conda:
        CONDA
    params:
        script=script("theory_tables"),
        order=order("theory_tables"),
    shell:
        COMMAND


rule theory_figure:
    input:
        stamped_inputs("theory_figure"),
    output:
        RESULTS / "figures/theory_{name}.pdf",
        report(
            f"{RESULTS}/figures/theory_{{name}}.png",
            caption="../report/theory.rst",
            category="The theory",
            labels={"figure": "{name}"},
        ),
    log:
        RESULTS / "logs/theory_figure/{name}.log",
    localrule: True
    conda:
        CONDA
    params:
        script=script("theory_figure"),
        order=order("theory_figure"),
        caption=lambda wildcards: job("theory_figure", wildcards).context["caption"],
    shell:
        COMMAND


if PLAN.jobs["theory_report"]:

    rule theory_report:
        """Defined only when planned, since a width study makes a file of the same name."""
        input:
            stamped_inputs("theory_report"),
        output:
            RESULTS / "report.html",
        log:
            RESULTS / "logs/theory_report.log",
        localrule: True
        conda:
            CONDA
        params:
            script=script("theory_report"),
            order=order("theory_report"),
        shell:
            COMMAND
