from widthlab.engine.running import current_job
from widthlab.studies.width.figures.drawing import draw_figures

with current_job() as job:
    draw_figures(job.input("summary")[0], **job.settings)
