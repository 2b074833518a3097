# From the top of the checkout: snakemake --cores all --configfile examples/own_code.yaml
studies:
  own_code:
    models: [residual, fno]
    own_models:
      residual: {factory: examples/residual_mlp.py:build, options: {blocks: 3}}
    widths: [8, 32]
    seeds: [0, 1, 2]
    steps: 1000
    learning_rate: 1e-2
    schedule: cosine
    problems:
      heat: {generator: examples/heat.py:generate, samples: 500, options: {diffusivity: 0.01}}
