from widthlab.data.build import download_data
from widthlab.engine.running import current_job

with current_job() as job:
    download_data(**job.settings)
