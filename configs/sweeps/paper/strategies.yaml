# The DDT paper's table 2: query strategies on one network, which share its pre-training.
config: ../../ddt.yaml
settings:
  model.neighbours: 0  # the paper's claims are tested without rumorsift's neighbours
  model.ridge: null
grid:
  data.target: [charliehebdo, ferguson, germanwings-crash, ottawashooting, sydneysiege]
  seed_everything: [0, 1, 2]
  active.strategy: [DualAspect, Entropy, Random, CoreSet, TQS, {class_path: DualAspect, init_args: {shortlist: 1}}]
also:
  - config: [../../kernel.yaml]
    active.strategy: [Entropy]
    model.adapt_to_rarity: [false]
