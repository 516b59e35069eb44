# Tries the same six settings for each cross-domain baseline, on two events and a seed that no reported result uses.
settings:
  seed_everything: 100
grid:
  config: [../../paper/eann.yaml, ../../paper/eddfn.yaml, ../../paper/mdfend.yaml, ../../paper/findcl.yaml]
  data.target: [ferguson, germanwings-crash]
  model.learning_rate: [0.0003, 0.002]
  model.target_repeats: [1, 6, 16]
