from widthlab import store
from widthlab.engine.running import current_job
from widthlab.studies.width.analysis.summary import summarise, table

with current_job() as job:
    summary = summarise(job.outputs[0].parent, **job.settings)
    store.write_csv(table(summary), job.outputs[1])
    job.save(summary, "summary")
