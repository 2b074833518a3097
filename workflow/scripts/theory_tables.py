from widthlab import store
from widthlab.engine.running import current_job
from widthlab.studies.theory.analysis.verdicts import tables

with current_job() as job:
    for table, path in zip(tables(job.inputs[:-1]), job.outputs, strict=True):
        store.write_csv(table, path)
