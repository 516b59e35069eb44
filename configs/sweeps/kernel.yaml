# The kernel detector on each of PHEME's five events, with random and chronological splits.
# To use the posts' times as well as their text, add --model.use_time true.
config: ../kernel.yaml
grid:
  data.target: [charliehebdo, ferguson, germanwings-crash, ottawashooting, sydneysiege]
  data.split: [random, chronological]
  seed_everything: [0, 1, 2, 3, 4]
  active.strategy: [LookAhead, Random]
