# The theory study: one job per model, setting, width and seed, then what is made from them.


rule curvature:
    input:
        data=planned("curvature", "data", timeless=True),
    output:
        measured=RESULTS / "curvature/{name}.nc",
    log:
        RESULTS / "logs/curvature/{name}.log",
    conda:
        CONDA
    resources:
        mem_mb=resource("curvature", "mem_mb"),
        runtime=resource("curvature", "runtime"),
    params:
        command=command("curvature"),
    shell:
        "{params.command:q}"


rule theory_tables:
    input:
        measured=planned("theory_tables", "measured"),
        stamp=stamp("theory_tables"),
    output:
        table=RESULTS / "theory.csv",
        slopes=RESULTS / "theory_slopes.csv",
        verdicts=RESULTS / "theory_verdicts.csv",
        sources=RESULTS / "theory_sources.csv",
    log:
        RESULTS / "logs/theory_tables.log",
    localrule: True
    conda:
        CONDA
    params:
        command=command("theory_tables"),
    shell:
        "{params.command:q}"


rule theory_figure:
    input:
        tables=planned("theory_figure", "tables"),
        stamp=stamp("theory_figure"),
    output:
        pdf=RESULTS / "figures/theory_{name}.pdf",
        png=report(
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
        command=command("theory_figure"),
        caption=lambda wildcards: job("theory_figure", wildcards).context["caption"],
    shell:
        "{params.command:q}"


if PLAN.of_rule("theory_report"):

    rule theory_report:
        """Defined only when planned, since a width study makes a file of the same name."""
        input:
            measured=planned("theory_report", "measured"),
            tables=planned("theory_report", "tables"),
            figures=planned("theory_report", "figures"),
            data=planned("theory_report", "data"),
            stamp=stamp("theory_report"),
        output:
            report=RESULTS / "report.html",
        log:
            RESULTS / "logs/theory_report.log",
        localrule: True
        conda:
            CONDA
        params:
            command=command("theory_report"),
        shell:
            "{params.command:q}"
