# A width study's figures and report. Which files they are depends on the study.

if PLAN.jobs["figures"]:

    rule figures:
        input:
            stamped_inputs("figures"),
        output:
            list(figure_files()),
        log:
            RESULTS / "logs/figures.log",
        localrule: True
        conda:
            CONDA
        params:
            script=script("figures"),
            order=order("figures"),
        shell:
            COMMAND

    rule report:
        input:
            stamped_inputs("report"),
        output:
            report(
                f"{RESULTS}/report.html",
                caption="../report/report.rst",
                category="The answer",
                labels={"page": "report"},
            ),
            [RESULTS / "claims.md"] if PLAN.jobs["report"]["report"].settings["claims"] else [],
        log:
            RESULTS / "logs/report.log",
        localrule: True
        conda:
            CONDA
        params:
            script=script("report"),
            order=order("report"),
        shell:
            COMMAND
