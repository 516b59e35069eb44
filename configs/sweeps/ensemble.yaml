# The stack on the Telegram set: both sets of labels over five splits, and the paper's own stack.
config: ../ensemble.yaml
grid:
  data.labels: [checked, published]
  seed_everything: [0, 1, 2, 3, 4]
also:
  - config: [../paper/oltw_tec.yaml]
    data.labels: [published]
    seed_everything: [0, 1, 2]  # each takes as long as all of the above
