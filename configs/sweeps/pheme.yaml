# DDT on each of PHEME's five events. An event's strategies share their pre-training.
config: ../ddt.yaml
grid:
  data.target: [charliehebdo, ferguson, germanwings-crash, ottawashooting, sydneysiege]
  seed_everything: [0, 1, 2]
  active.strategy: [DualAspect, Random]
