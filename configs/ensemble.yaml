# Three SVMs under a logistic meta-model. A stratified 20% is held out for testing, and the stack fits once on the rest.
seed_everything: 0
model:
  class_path: StackingEnsemble
  init_args:
    members: [linear_svm, nb_svm, encoder_svm]
    meta: logistic
    encoder: auto  # all-mpnet-base-v2 for English, and a multilingual encoder for other languages
data:
  class_path: Telegram  # fakes that no fact-checker judged are left out, unless you give --data.labels published
  init_args:
    split: stratified
active:
  strategy: Random
  initial: 1.0
  budget: 1.0
trainer:
  max_epochs: 1  # a fit is one step
