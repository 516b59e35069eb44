# DDT on PHEME, with the settings that work best. docs/models.md lists the departures from the paper.
seed_everything: 0
model:
  class_path: DDT
  init_args:
    encoder: auto  # all-mpnet-base-v2 for English, a multilingual one otherwise
    trainable_layers: 0
    affect: [emotion, sentiment, morality, imageability, hyperbole]
data:
  class_path: PHEME  # --data.target names the event, germanwings-crash by default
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
