# The stack that the OLTW-TEC paper measured: eight untuned classifiers on TF-IDF, with XGBoost as the meta-model.
# It uses the published labels, which call some true reports fake. Never use its model to flag posts.
seed_everything: 0
model:
  class_path: StackingEnsemble
  init_args:
    members:
      - logistic_regression
      - svm
      - random_forest
      - gradient_boosting
      - nearest_neighbours
      - decision_tree
      - xgboost
      - adaboost
    meta: xgboost
    threshold: 0.5
    tokens: false
data:
  class_path: Telegram
  init_args:
    labels: published
    split: stratified
active:
  strategy: Random
  initial: 1.0
  budget: 1.0
trainer:
  max_epochs: 1  # a fit is one step
