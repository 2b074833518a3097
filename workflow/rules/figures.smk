# A width study's figures and report. Which files they are depends on the study.

if PLAN.of_rule("figures"):

    rule figures:
        input:
            summary=planned("figures", "summary"),
            evaluations=planned("figures", "evaluations"),
            stamp=stamp("figures"),
        output:
            figures=list(figure_files()),
        log:
            RESULTS / "logs/figures.log",
        localrule: True
        conda:
            CONDA
        params:
            command=command("figures"),
        shell:
            "{params.command:q}"

    rule report:
        input:
            summary=planned("report", "summary"),
            evaluations=planned("report", "evaluations"),
            figures=planned("report", "figures"),
            stamp=stamp("report"),
        output:
            report=report(
                f"{RESULTS}/report.html",
                caption="../report/report.rst",
                category="The answer",
                labels={"page": "report"},
            ),
            claims=(
                [RESULTS / "claims.md"] if PLAN.jobs["report"]["report"].settings["claims"] else []
            ),
        log:
            RESULTS / "logs/report.log",
        localrule: True
        conda:
            CONDA
        params:
            command=command("report"),
        shell:
            "{params.command:q}"
