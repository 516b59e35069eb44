# The kernel detector at its defaults, with the sites, seeds and label schedule of benchmark.yaml.
config: ../kernel.yaml
settings:
  data: FakeNewsNet
  active.initial: 100
  active.step: 20
  active.budget: 400
grid:
  data.site: [politifact, gossipcop]
  seed_everything: [0, 1, 2, 3, 4, 5, 6]
  active.strategy: [LookAhead, Random]
