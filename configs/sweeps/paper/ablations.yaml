# The DDT paper's figure 5, and what the closed-form share of the logits adds.
config: ../../ddt.yaml
settings:
  model.neighbours: 0  # the paper's claims are tested without rumorsift's neighbours
  model.ridge: null
  active.budget: 0.3
grid:
  data.target: [charliehebdo, ferguson, germanwings-crash, ottawashooting, sydneysiege]
  seed_everything: [0, 1, 2]
also:
  - model.sampler_reads: [affect, text]
  - model.domain_weight: [0.0]
  - model.use_source: [false]  # the paper's way of dropping the discriminator
  - model.kernel_share: [0.0]
