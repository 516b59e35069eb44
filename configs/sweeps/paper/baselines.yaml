# The DDT paper's table 3. Its rows for DAAL and DDT are those of strategies.yaml at 20%.
grid:
  config: [../../paper/eann.yaml, ../../paper/eddfn.yaml, ../../paper/mdfend.yaml, ../../paper/findcl.yaml]
  data.target: [charliehebdo, ferguson, germanwings-crash, ottawashooting, sydneysiege]
  seed_everything: [0, 1, 2]
