from widthlab.engine.running import current_job
from widthlab.studies.theory.report import write_report

with current_job() as job:
    write_report(job.outputs[0], measured=job.input("measured"), **job.settings)
