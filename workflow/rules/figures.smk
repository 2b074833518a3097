# A width study's figures and report. Which files they are depends on the study.

import re


def figure_files():
    """Each figure as a PNG, which `snakemake --report` shows with its caption, and as a PDF."""
    for name, figure in PLAN.jobs["figures"]["figures"].settings["figures"].items():
        yield report(
            f"{RESULTS}/figures/{name}.png",
            caption=f"../report/{figure['drawing']}.rst",
            category="The paper's figures" if re.match(r"fig\d", name) else "Other figures",
            labels={"figure": name},
        )
        yield f"{RESULTS}/figures/{name}.pdf"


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
