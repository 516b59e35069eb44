# DAAL, adapted from its abstract: DDT's network and training, asking about the posts least like the labelled ones.
seed_everything: 0
model:
  class_path: DDT
  init_args:
    encoder: auto
    neighbours: 0
    ridge: null
data:
  class_path: PHEME
active:
  strategy:
    class_path: DualAspect
    init_args:
      shortlist: 1  # which leaves entropy nothing to choose from
  initial: 0.1
  step: 0.05
  budget: 0.2
trainer:
  max_epochs: 10
