# Tests the DDT paper's claims on the network as the paper describes it.
# That network takes several times as long as the default one, so it runs on one event.
config: ../../paper/ddt.yaml
settings:
  active.budget: 0.3
grid:
  data.target: [germanwings-crash]
  seed_everything: [0, 1, 2]
also:
  - active.strategy: [Entropy, Random]
  - active.strategy.shortlist: [1, 4]
  - model.sampler_reads: [text]
  - model.domain_weight: [0.0]
  - model.use_source: [false]
