# The kernel detector on your own posts: lightning fit --config configs/table.yaml --data.path posts.csv
# With every post labelled this simulates, and scores itself on 20%. Otherwise it writes batches for you to label.
seed_everything: 0
model:
  class_path: KernelDetector
  init_args:
    encoder: auto  # all-mpnet-base-v2 for English, a multilingual one otherwise
data:
  class_path: Table
active:
  strategy: LookAhead
  initial: 0  # the strategy picks the first posts too
  step: 20
  budget: 1000
  audit: 0.2
  settle: 0.93
trainer:
  max_epochs: 1  # a fit is one closed-form step
