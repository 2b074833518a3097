from widthlab.data.build import make_data
from widthlab.engine.running import current_job

with current_job() as job:
    job.save(make_data(**job.settings), "data")
