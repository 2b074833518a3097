# How a study ends: with its answer, or with a report in which the failed runs stand as such.


onsuccess:
    from widthlab.studies.width.terminal import closing_lines

    # A call that stopped short of the report may have left an earlier answer.
    made = PLAN.of_rule("report").get("report")
    if made and made.done.exists() and made.outputs[0].exists():
        logger.info("\n".join(closing_lines(PLAN.folder)))


onerror:
    from widthlab.studies.failures import report_failures

    if said := report_failures(PLAN, lambda failed: planned_study(failed).plan):
        logger.error(said)
