from widthlab.job import current_job
from widthlab.problems.build import make_data

with current_job() as job:
    job.save(make_data(**job.settings), "data")
