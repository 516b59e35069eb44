# The kernel detector on each of PHEME's five events and both splits. Add --model.use_time true for time.
config: ../kernel.yaml
grid:
  data.target: [charliehebdo, ferguson, germanwings-crash, ottawashooting, sydneysiege]
  data.split: [random, chronological]
  seed_everything: [0, 1, 2, 3, 4]
  active.strategy: [LookAhead, Random]
