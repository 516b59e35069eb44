# The real DDT and loop on invented posts, with a small encoder and the lexicons that install with the package.
# The posts are model-written and model-labelled: their accuracy means nothing.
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
