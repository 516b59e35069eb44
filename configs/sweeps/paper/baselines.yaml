# The baselines of the DDT paper's table 3. The rows for DAAL and DDT come from strategies.yaml, at 20% labelled.
grid:
  config: [../../paper/eann.yaml, ../../paper/eddfn.yaml, ../../paper/mdfend.yaml, ../../paper/findcl.yaml]
  data.target: [charliehebdo, ferguson, germanwings-crash, ottawashooting, sydneysiege]
  seed_everything: [0, 1, 2]
