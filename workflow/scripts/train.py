# ruff: noqa: E402
import gc

gc.disable()  # a fifth of the time of the imports; current_job turns it on again

from widthlab.engine.running import current_job
from widthlab.training.loop import train
from widthlab.training.settings import Run

with current_job() as job:
    job.save(train(Run(**job.settings), job.input("data"), **job.context), "run")
