from widthlab.evaluation.held_out import evaluate
from widthlab.job import current_job

with current_job() as job:
    job.save(evaluate(job.inputs[0], job.inputs[1:], **job.context), "evaluation")
