"""Writing a run's export."""

from pathlib import Path

import torch

from rumorsift.describing.class_names import class_name
from rumorsift.describing.code import is_model_edited
from rumorsift.exporting.card import write_card
from rumorsift.exporting.fidelity import Fidelity
from rumorsift.exporting.lessons import lessons_of
from rumorsift.exporting.students import write_student
from rumorsift.learner.detector import Detector
from rumorsift.learner.saved import description_of
from rumorsift.ownership import refuse_a_runs_file
from rumorsift_core.errors import require
from rumorsift_core.options import option
from rumorsift_core.run.folder import RunFolder
from rumorsift_core.run.model import write_description
from rumorsift_core.run.new_folder import new_folder
from rumorsift_core.run.opening import look_up, reading_ledger
from rumorsift_core.storage import JOURNAL


def export_model(run_dir: str | Path, output: str | Path, device: str | torch.device = "cpu") -> Fidelity:
    """Write a model that holds no post, with its card, to a new or empty folder. ``Detector.load`` opens that.

    Return its ``agreement`` with the run's model, which is a share, and on how many ``posts`` that was measured. Of
    those that the run's model has ``flagged``, the result also counts how many the export ``kept``, and ``added``.
    """
    run = RunFolder(run_dir)
    output = Path(output).expanduser()
    require(not run.holds(JOURNAL), f"{run.path} is a stream, whose model cannot be exported")
    require(run.has_ledger, f"There is no run in {run.path}: give the folder of a fit or of a labelling page")
    refuse_a_runs_file(output, f"give another {option('output')}")
    with new_folder(output, is_private=False) as folder:
        require(
            not look_up(run, is_model_edited),
            "The model's code has changed since it was trained, so the card's scores would not be its own: "
            "restore the code, or fit again",
        )
        teacher = Detector.load(run.path, device)
        with reading_ledger(run) as ledger:
            student, fidelity = write_student(teacher, lessons_of(ledger, teacher.model.task), folder)
            settings = {"class_path": class_name(type(student)), "init_args": dict(student.hparams)}
            write_description(folder, description_of(student, settings))
            write_card(folder, ledger, teacher.model, student, fidelity)
    return fidelity
