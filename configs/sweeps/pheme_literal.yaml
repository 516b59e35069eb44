# DDT as its paper describes it, on each of PHEME's five events.
config: ../paper/ddt.yaml
grid:
  data.target: [charliehebdo, ferguson, germanwings-crash, ottawashooting, sydneysiege]
