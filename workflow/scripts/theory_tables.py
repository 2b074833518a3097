from widthlab import store
from widthlab.analysis.theory.verdicts import tables
from widthlab.job import current_job

with current_job() as job:
    for table, path in zip(tables(job.inputs[:-1]), job.outputs, strict=True):
        store.write_csv(table, path)
