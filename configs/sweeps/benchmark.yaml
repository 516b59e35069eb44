# The six strategies of the benchmark by Flesca et al. (2025), and random picks, on both sites of FakeNewsNet.
config: ../bert.yaml
grid:
  data.site: [politifact, gossipcop]
  seed_everything: [0, 1, 2, 3, 4, 5, 6]
  active.strategy: [Random, Entropy, LeastConfidence, CoreSet, KMeans, BALD, BADGE]
also:
  # As a reference, fit once on every label in the pool.
  - active.strategy: [Random]
    active.initial: [1.0]
    active.budget: [1.0]
