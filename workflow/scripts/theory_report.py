from widthlab.job import current_job
from widthlab.report.theory import write_report

with current_job() as job:
    write_report(job.outputs[0], measured=job.inputs[0], **job.settings)
