"""The figures of a round that people are shown."""

COLUMNS = {
    "round": "d",
    "labels": "d",
    "accuracy": ".3f",
    "precision": ".3f",
    "recall": ".3f",
    "f1": ".3f",
    "macro_f1": ".3f",
    "seconds": ".1f",
    "kwh": ".2e",
    "kg_co2": ".2e",
}
"""The columns of the table of rounds and of ``rounds.csv``, with the formats that the terminal uses."""
