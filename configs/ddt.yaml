# DDT on PHEME, with the settings that work best. docs/models.md lists the departures from the paper.
seed_everything: 0
model:
  class_path: DDT
  init_args:
    encoder: sentence-transformers/all-mpnet-base-v2
    trainable_layers: 0
    affect: [emotion, sentiment, morality, imageability, hyperbole]
data:
  class_path: PHEME
  init_args:
    target: germanwings-crash
    split: random
active:
  strategy:
    class_path: DualAspect
    init_args:
      shortlist: 6
  initial: 0.1
  step: 0.05
  budget: 0.5
trainer:
  max_epochs: 10
