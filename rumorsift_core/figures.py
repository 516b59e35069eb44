"""Figures as people are shown them."""

PRINTED = {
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
"""The columns of the terminal's table of rounds, with their formats."""
VALIDATION = (
    "val_accuracy",
    "val_precision",
    "val_recall",
    "val_f1",
    "val_macro_f1",
    "val_average_precision",
    "val_loss",
)
LABELLING = ("words", "labelling_seconds", "money")
"""What the labels have cost so far."""
COLUMNS = (*PRINTED, *VALIDATION, *LABELLING)
"""Those of ``rounds.csv``."""


def counted(count: int, noun: str, plural: str = "") -> str:
    """Return a count with its noun."""
    if count != 1:
        noun = plural or f"{noun}s"
    return f"{count:,} {noun}"
