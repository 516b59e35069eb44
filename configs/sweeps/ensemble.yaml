# The default stack on both sets of Telegram labels, with five splits. The OLTW-TEC paper's stack runs beside it.
config: ../ensemble.yaml
grid:
  data.labels: [checked, published]
  seed_everything: [0, 1, 2, 3, 4]
also:
  - config: [../paper/oltw_tec.yaml]
    data.labels: [published]
    seed_everything: [0, 1, 2]  # only three, because one such run takes as long as the whole grid above
