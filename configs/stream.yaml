# Replays all of PHEME in time order. It predicts 100 posts, learns their labels, and repeats.
# docs/ensembles.md shows how to replay your own table, or to follow standard input.
data:
  class_path: PHEME
model:
  encoder: auto  # all-mpnet-base-v2 and RoBERTa for English, and a multilingual encoder for other languages
  half_lives: [25, 100, 300]  # one member for each: a post's weight halves after this many later labels
  windows: [100, 300, 1000]  # one meta-model for each, fitted on this many of the latest labels
stream:
  first: 500
  block: 100
  budget: 1.0
