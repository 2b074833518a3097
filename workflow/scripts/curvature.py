from widthlab.config.theory_job import TheoryJob
from widthlab.curvature.theory.job import measure
from widthlab.job import current_job

with current_job() as job:
    job.save(measure(TheoryJob(**job.settings), job.inputs), "theory")
