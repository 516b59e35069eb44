# A quick run of DDT on invented posts. It uses a small encoder, and only the lexicons that install with the package.
# The posts are model-written and model-labelled, so accuracy on them means nothing.
seed_everything: 0
model:
  class_path: DDT
  init_args:
    encoder: sentence-transformers/all-MiniLM-L6-v2
    affect: [emotion, sentiment, hyperbole]
data:
  class_path: Demo
active:
  strategy: DualAspect
  initial: 0.1
  step: 0.1
  budget: 0.5
trainer:
  max_epochs: 10
