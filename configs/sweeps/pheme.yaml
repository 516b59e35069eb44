# DDT on each of PHEME's five events. For each event and seed, the two strategies share one pre-training.
config: ../ddt.yaml
grid:
  data.target: [charliehebdo, ferguson, germanwings-crash, ottawashooting, sydneysiege]
  seed_everything: [0, 1, 2]
  active.strategy: [DualAspect, Random]
