from widthlab.engine.running import current_job
from widthlab.studies.width.report.write import write_report

with current_job() as job:
    write_report(job.input("summary")[0], **job.settings)
