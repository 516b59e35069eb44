# BertBaseline under the protocol of the strategy benchmark by Flesca et al. (2025). Only the head trains.
seed_everything: 0
model:
  class_path: BertBaseline
  init_args:
    encoder: auto  # all-mpnet-base-v2 for English, and a multilingual encoder for other languages
    trainable_layers: 0
data:
  class_path: FakeNewsNet
  init_args:
    site: politifact
active:
  strategy: Entropy
  initial: 100  # a whole number counts posts, and a decimal is a share of them
  step: 20
  budget: 400
trainer:
  max_epochs: 10
