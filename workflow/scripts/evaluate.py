from widthlab.engine.running import current_job
from widthlab.evaluation.held_out import evaluate

with current_job() as job:
    job.save(evaluate(job.input("data"), job.input("runs"), **job.context), "evaluation")
