# DAAL, adapted from its abstract. It trains DDT's network, and queries the posts least like the labelled ones.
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
      shortlist: 1  # with one candidate for each pick, entropy plays no part
  initial: 0.1
  step: 0.05
  budget: 0.2
trainer:
  max_epochs: 10
