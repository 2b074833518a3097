# A failed run stops nothing else, and stands in the tables and the report as failed.


onerror:
    from widthlab.studies.failures import report_failures

    if said := report_failures(PLAN, lambda failed: planned_study(failed).plan):
        logger.error(said)
