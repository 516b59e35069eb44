# The DDT paper's figures 6 to 8, which vary the shortlist and the weights of the losses.
config: ../../ddt.yaml
settings:
  model.neighbours: 0  # neighbours are rumorsift's addition, so the paper's claims are tested without them
  model.ridge: null
grid:
  data.target: [germanwings-crash]
  seed_everything: [0, 1, 2]
also:
  - active.strategy.shortlist: [1, 2, 3, 4]
  # A detached sampler cannot change the features, so the losses' weights are varied with it attached, as in the paper.
  - {model.detach_sampler: [false], model.finetune_sampler_weight: [0.5, 1.0, 2.0]}
  - {model.detach_sampler: [false], model.detector_weight: [2.0]}
  - {model.detach_sampler: [false], model.domain_weight: [2.0]}
  - {model.detach_sampler: [false], model.sampler_weight: [2.0]}
