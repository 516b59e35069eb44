# Three SVMs under a logistic meta-model, fitted once on every label outside a stratified 20% of test posts.
seed_everything: 0
model:
  class_path: StackingEnsemble
  init_args:
    members: [linear_svm, nb_svm, encoder_svm]
    meta: logistic
    encoder: auto  # all-mpnet-base-v2 for English, a multilingual one otherwise
data:
  class_path: Telegram  # only the fact-checked fakes count, unless --data.labels published
  init_args:
    split: stratified
active:
  strategy: Random
  initial: 1.0
  budget: 1.0
trainer:
  max_epochs: 1  # a fit is one step
