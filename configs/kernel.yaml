# The closed-form detector, on the same data and label schedule as ddt.yaml.
seed_everything: 0
model:
  class_path: KernelDetector
  init_args:
    encoder: auto  # all-mpnet-base-v2 for English, a multilingual one otherwise
    use_source: true
    use_time: null  # only once posts with times are added to a pool
data:
  class_path: PHEME  # --data.target names the event, germanwings-crash by default
active:
  strategy: LookAhead
  initial: 0.1
  step: 0.05
  budget: 0.5
trainer:
  max_epochs: 1  # a fit is one closed-form step
