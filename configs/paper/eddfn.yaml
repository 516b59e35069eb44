# EDDFN as the DDT paper runs it. It fits once, on the other events and a random 20% of the target event.
seed_everything: 0
model:
  class_path: EDDFN
  init_args:
    learning_rate: 0.0003
    target_repeats: 16
data:
  class_path: PHEME
active:
  strategy: Random
  initial: 0.2
  budget: 0.2
trainer:
  max_epochs: 4
