# The model and optimiser of the strategy benchmark by Flesca et al. (2025).
# The paper does not say which layers train. Its learning rate would ruin the encoder, so here only the head trains.
seed_everything: 0
model:
  class_path: BertBaseline
  init_args:
    encoder: google-bert/bert-base-uncased
    trainable_layers: 0
    depths: [1.0]
    pooling: cls
    standardise: false
    dropout: 0.1
    batch_size: 16
    learning_rate: 0.002
    decay: false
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
