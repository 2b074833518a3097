# Snakemake applies this to every call, beside any --profile.
rerun-triggers: [mtime, input]  # settings and code count through the fingerprints in file names
rerun-incomplete: true          # a killed run goes on from its checkpoint
keep-going: true                # one failed run does not hold up the others
scheduler: greedy               # the default solver takes longer than a small job
quiet: [reason]                 # a job's reason repeats its file names, which fill screens
