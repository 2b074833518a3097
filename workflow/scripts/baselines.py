from widthlab.engine.running import current_job
from widthlab.evaluation.baselines import baselines

with current_job() as job:
    job.save(baselines(job.input("data")), "baselines")
