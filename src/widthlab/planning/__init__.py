"""From a config to the jobs that give its results. Nothing here needs Snakemake."""
