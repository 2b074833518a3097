from widthlab.job import current_job
from widthlab.problems.build import download_data

with current_job() as job:
    download_data(**job.settings)
