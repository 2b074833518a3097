# The part of the paper's study that two cores can finish; docs/reproduction.md has the DON's results.
#   snakemake --cores all --configfile config/reference.yaml --config study=reference_don
studies:
  reference_don:
    models: [don]
    widths: [10, 50]
    seeds: [0, 1, 2]
    problems:
      antiderivative: {}
      diffusion_reaction: {}
      burgers: {source: generate}
  reference_wide:
    models: [don]
    widths: [10, 50, 200]
    seeds: [0]
    problems:
      antiderivative: {}
  reference_fno:
    models: [fno]
    widths: [10]
    seeds: [0]
    problems:
      antiderivative: {}
      diffusion_reaction: {steps: 20000}
      burgers: {source: generate}
