from widthlab.evaluation.baselines import baselines
from widthlab.job import current_job

with current_job() as job:
    job.save(baselines(job.inputs[0]), "baselines")
