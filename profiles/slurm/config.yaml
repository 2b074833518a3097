# snakemake --profile profiles/slurm. docs/cluster.md explains it.

# Your site: fill these in here, or in a file of your own that you give as a second --profile.
# default-resources:
#   slurm_account: my-account
#   slurm_partition: cpu
# set-resources:
#   train:
#     slurm_partition: gpu
resources:
  runtime: 1440  # the most minutes that a job may ask for

executor: slurm
jobs: 100
local-cores: 2      # downloads, tables and figures run where Snakemake does
retries: 3          # training goes on from its checkpoint
slurm-requeue: true # Snakemake would wait for ever for a preempted job that SLURM does not requeue
latency-wait: 60    # a shared file system may show a new file late
