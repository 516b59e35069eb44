"""Run folders as released versions wrote them, with the tiny encoder in ``released/hub``. Never make them again."""

from pathlib import Path

import pandas as pd
import pytest

from rumorsift import Detector
from tests.support import asked, demo_rows, table, unpack_released


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-2-stack"])
def test_a_released_simulation_reports_predicts_and_goes_on(lightning, name):
    runs, texts = unpack_released(name), {row["id"]: row["text"] for row in demo_rows()}
    ledgers = [(run / "labels.sqlite").read_bytes() for run in runs]
    lightning("report", "runs")
    assert len(pd.read_csv("report.csv")) == len(runs) > 1
    assert [(run / "labels.sqlite").read_bytes() for run in runs] == ledgers

    for run in runs:
        labels, predictions = asked(run), table(run, "predictions")
        last = predictions.query("round == 1")
        scores = Detector.load(run).predict(texts[id_] for id_ in last["id"])
        assert scores["p_rumour"].tolist() == pytest.approx(last["p_rumour"].tolist(), abs=2e-3)
        lightning("test", "--run_dir", run)

        config = Path("run.yaml")
        config.write_bytes((run / "config.yaml").read_bytes())
        lightning("fit", "--config", config, "--active.budget", 24, "--tsne", "false")
        assert table(run)["labels"].tolist() == [12, 18, 24]
        assert asked(run)[:18].equals(labels)
        assert table(run, "predictions")[: len(predictions)].equals(predictions)
    assert sorted(Path("runs").iterdir()) == runs
