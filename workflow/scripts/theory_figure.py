from widthlab.figures.theory.draw import draw
from widthlab.job import current_job

with current_job() as job:
    draw(job.inputs[0].parent, job.outputs, **job.settings)
