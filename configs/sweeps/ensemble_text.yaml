# Measures what each step of text preparation adds to one linear SVM on words, in Ukrainian and in English.
config: ../ensemble.yaml
settings:
  model.members: [{class_path: sklearn.svm.LinearSVC, reads: words}]
  model.tokens: false
grid:
  data: [{class_path: Telegram, init_args: {labels: published}}, {class_path: PHEME, init_args: {target: charliehebdo}}]
  seed_everything: [0, 1, 2, 3, 4]
also:
  - model.tokens: [true]
  - model.lemmas: [true]
  - model.affect: [[sentiment]]
  - model.affect: [[emotion]]
    data: [{class_path: PHEME, init_args: {target: charliehebdo}}]
