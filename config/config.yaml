# config/README.md explains every key. What is left out has the paper's value.
study: auto        # paper with a GPU or a cluster, else quick
results: results   # a study writes only below <results>/<study>/
device: auto       # or cpu, cuda

studies:
  # Section 8 and appendix F of the paper: 90 runs.
  paper:
    models: [don, fno]
    widths: [10, 50, 100, 200, 500]
    seeds: [0, 1, 2]
    steps: 80000
    problems:
      antiderivative: {}
      diffusion_reaction: {}
      burgers: {source: auto}

  # The same experiment, small enough for two cores and no network.
  quick:
    models: [don, fno]
    widths: [4, 16, 48]
    seeds: [0, 1, 2]
    log_every: 10
    don: {steps: 3000, batch_size: 200, learning_rate: 3e-3}
    fno: {steps: 3000, batch_size: 32, learning_rate: 1.5e-3, modes: 8}
    problems:
      antiderivative: {samples: 1000, validation_samples: 50, test_samples: 50, grid: 32, points: 8}
      diffusion_reaction: {samples: 400, validation_samples: 50, test_samples: 50, grid: 32, times: 20}
      burgers: {source: generate, samples: 400, validation_samples: 50, test_samples: 50, grid: 64}

  # Does the effect of width survive other rates, schedules, optimisers and parametrisations?
  # Sized for a CPU; with a GPU, raise steps and samples and add the other model and problems.
  controls:
    models: [don]
    widths: [10, 50, 500]
    seeds: [0, 1, 2]
    steps: 1000
    log_every: 10
    problems:
      antiderivative: {samples: 200, validation_samples: 100, test_samples: 100, grid: 32, points: all}
    variants:
      paper: {}
      paper_1e-2: {learning_rate: 1e-2}
      paper_1e-1: {learning_rate: 1e-1}
      standard_1e-4: {parametrisation: standard, learning_rate: 1e-4}
      standard: {parametrisation: standard}
      standard_1e-2: {parametrisation: standard, learning_rate: 1e-2}
      mup: {parametrisation: mup}
      mup_1e-2: {parametrisation: mup, learning_rate: 1e-2}
      mup_1e-1: {parametrisation: mup, learning_rate: 1e-1}
      decayed: {learning_rate: 1e-2, schedule: exponential, final_rate: 1e-2}
      gd: {optimiser: gd, learning_rate: 1e-2}

  # Not the paper's experiment but the lowest errors: settings chosen on validation functions.
  best:
    models: [don, fno]
    widths: [64]
    seeds: [0]
    points: all
    normalise: true
    parametrisation: mup
    activation: gelu
    schedule: cosine
    learning_rate: 1e-2
    don: {steps: 40000, batch_size: 100, depth: 1, frequencies: 32}
    fno: {steps: 5000, batch_size: 16, padding: 0.125}
    problems:
      antiderivative: {samples: 10000}
      diffusion_reaction: {don: {steps: 10000, learning_rate: 2e-2, frequencies: 64}}
      burgers:
        source: generate
        don: {depth: 3}
        fno: {steps: 40000, activation: silu, modes: 32, padding: 0}

  # The paper's theorems, measured on the networks that they describe. docs/theory.md lists the keys.
  theory:
    kind: theory
    models: [don, fno]
    widths: [16, 32, 64, 128, 256, 512]
    seeds: [0, 1, 2]
    problems:
      cosines: {samples: 16, validation_samples: 0, test_samples: 1}
      antiderivative: {samples: 16, validation_samples: 0, test_samples: 1}
      diffusion_reaction: {samples: 16, validation_samples: 0, test_samples: 1}
      burgers: {source: generate, samples: 16, validation_samples: 0, test_samples: 1}
    settings:
      softplus: {activation: softplus}
      tanh: {activation: tanh, problems: [cosines]}
      tanh_input: {activation: tanh, first_layer: input, problems: [cosines]}
      softplus_literal: {activation: softplus, dft: literal, problems: [cosines]}
      tanh_literal: {activation: tanh, dft: literal, problems: [cosines]}
    descent: {widths: [16, 64, 256], problems: [cosines]}
