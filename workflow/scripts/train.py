from widthlab.config.run import Run
from widthlab.engine.running import current_job
from widthlab.training.loop import train

with current_job() as job:
    job.save(train(Run(**job.settings), job.inputs[0], **job.context), "run")
