# All of PHEME in time order: predict 100 posts, then learn their labels. --data.path - follows standard input instead.
data:
  class_path: PHEME
model:
  encoder: auto  # all-mpnet-base-v2 and RoBERTa for English, a multilingual one otherwise
  half_lives: [25, 100, 300]
  windows: [100, 300, 1000]
stream:
  first: 500
  block: 100
  budget: 1.0
