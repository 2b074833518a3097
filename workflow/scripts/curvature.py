from widthlab.engine.running import current_job
from widthlab.studies.theory.measurement.job import measure
from widthlab.studies.theory.settings import TheoryJob

with current_job() as job:
    job.save(measure(TheoryJob(**job.settings), job.input("data")), "theory")
