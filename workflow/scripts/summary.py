from widthlab.engine.running import current_job
from widthlab.studies.width.analysis.write import write_tables

with current_job() as job:
    job.save(write_tables(job.outputs[0].parent, **job.settings), "summary")
