# The benchmark paper's protocol (Flesca et al., 2025), with a head on the cached encoder.
seed_everything: 0
model:
  class_path: BertBaseline
  init_args:
    encoder: auto  # all-mpnet-base-v2 for English, a multilingual one otherwise
    trainable_layers: 0
data:
  class_path: FakeNewsNet
  init_args:
    site: politifact
active:
  strategy: Entropy
  initial: 100
  step: 20
  budget: 400
trainer:
  max_epochs: 10
