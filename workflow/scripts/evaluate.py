from widthlab.engine.running import current_job
from widthlab.evaluation.held_out import evaluate

with current_job() as job:
    job.save(evaluate(job.inputs[0], job.inputs[1:], **job.context), "evaluation")
