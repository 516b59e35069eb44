# DDT on PHEME, with the settings that work best. docs/models.md lists how they differ from the paper's.
seed_everything: 0
model:
  class_path: DDT
  init_args:
    encoder: auto  # all-mpnet-base-v2 for English, and a multilingual encoder for other languages
    trainable_layers: 0
    affect: [emotion, sentiment, morality, imageability, hyperbole]
data:
  class_path: PHEME  # --data.target chooses the event; the default is germanwings-crash
active:
  strategy:
    class_path: DualAspect
    init_args:
      shortlist: 6
  initial: 0.1  # a decimal is a share of the event's posts, and a whole number counts posts
  step: 0.05
  budget: 0.5
trainer:
  max_epochs: 10
