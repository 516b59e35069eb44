# The stack on the Telegram set: both sets of labels, and the paper's own stack, over five splits.
config: ../ensemble.yaml
grid:
  data.labels: [checked, published]
  seed_everything: [0, 1, 2, 3, 4]
also:
  - config: [../paper/oltw_tec.yaml]
    data.labels: [published]
