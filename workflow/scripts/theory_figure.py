from widthlab.engine.running import current_job
from widthlab.studies.theory.figures.draw import draw

with current_job() as job:
    draw(job.input("tables")[0].parent, job.outputs, **job.settings)
