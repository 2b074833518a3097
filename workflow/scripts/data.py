from widthlab.data.build import make_data
from widthlab.engine.running import current_job

with current_job() as job:
    data = make_data(**job.settings)
    print(f"Source: {data.attrs['source']}\nChecks: {data.attrs['checks']}")
    job.save(data, "data")
