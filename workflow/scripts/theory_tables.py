import pandas as pd

from widthlab import store
from widthlab.engine.running import current_job
from widthlab.studies.theory.analysis.verdicts import tables

with current_job() as job:
    sources = pd.DataFrame({"file": [path.name for path in job.input("measured")]})
    for table, path in zip([*tables(job.input("measured")), sources], job.outputs, strict=True):
        store.write_csv(table, path)
