from widthlab import store
from widthlab.analysis.summary import summarise, table
from widthlab.job import current_job

with current_job() as job:
    summary = summarise(job.outputs[0].parent, **job.settings)
    store.write_csv(table(summary), job.outputs[1])
    job.save(summary, "summary")
