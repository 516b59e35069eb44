# The ablations of the DDT paper's figure 5. One more removes the closed-form fit, which the paper does not have.
config: ../../ddt.yaml
settings:
  model.neighbours: 0  # neighbours are rumorsift's addition, so the paper's claims are tested without them
  model.ridge: null
  active.budget: 0.3
grid:
  data.target: [charliehebdo, ferguson, germanwings-crash, ottawashooting, sydneysiege]
  seed_everything: [0, 1, 2]
also:
  - model.sampler_reads: [affect, text]
  - model.domain_weight: [0.0]
  - model.use_source: [false]  # this is how the paper removes the discriminator
  - model.kernel_share: [0.0]
