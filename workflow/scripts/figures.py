from widthlab.figures.drawing import draw_figures
from widthlab.job import current_job

with current_job() as job:
    draw_figures(job.inputs[0], **job.settings)
