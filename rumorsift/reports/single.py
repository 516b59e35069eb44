"""The report of one run."""

from collections import Counter
from pathlib import Path

import pandas as pd

from rumorsift.reports.page import COLOURS, as_svg, new_chart, write_page
from rumorsift.store.ledger import Ledger


def write_run_report(ledger: Ledger, path: Path) -> None:
    """Write the learning curve, the last round's confusion matrix, and the cost."""
    rounds = ledger.rounds()
    table = pd.DataFrame(rounds)
    chart = new_chart("Labels", "Score on the test posts")
    for column, name, colour in zip(("accuracy", "macro_f1"), ("Accuracy", "Macro F1"), COLOURS, strict=False):
        chart.plot(table["labels"], table[column], "o-", color=colour, markersize=4, label=name)
    chart.axhline(rounds[-1]["majority_accuracy"], color="grey", linestyle=":", label="Best constant answer")
    last = [row for number, row in ledger.predictions() if number == rounds[-1]["round"]]
    write_page(
        path,
        "run.html",
        data=ledger["data"],
        task=ledger["task"],
        settings=ledger["identity"]["settings"],
        notes=ledger["notes"],
        rounds=rounds,
        chart=as_svg(chart),
        confusion=Counter((row.label, row.predicted) for row in last),
        costs=ledger["setup"] | {"All rounds": table[["seconds", "kwh", "kg_co2"]].astype(float).sum(skipna=False)},
        bases=table["basis"].unique(),
    )
