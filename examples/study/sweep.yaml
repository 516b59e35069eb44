# A whole study with the parts in parts.py. In this folder, run:
#
#     lightning sweep --config sweep.yaml
#
# The table is in runs/sweep/report.tex. The demo's posts are model-written and model-labelled, so its figures mean
# nothing. For real ones add --data PHEME, or --data Table --data.path posts.csv --data.domain event.
settings:
  model: parts.SharedAndOwn
  data: Demo
  data.validation: 0.15
  active.initial: 0.1
  active.step: 0.1
  active.budget: 0.4
  trainer.max_epochs: 5
grid:
  data.target: all  # each event is left out of the source in turn, and is the target
  seed_everything: [0, 1, 2]
  active.strategy: [Entropy, parts.DoubtPerWord]
  model.source_weight: [0.1, 1.0]
choose: [model.source_weight]  # by the validation posts, so the table has the test score of that choice alone
metric: macro_f1
baseline: Entropy
