from widthlab.job import current_job
from widthlab.report.width_study import write_report

with current_job() as job:
    write_report(job.inputs[0], **job.settings)
