"""Teaching a model that holds no post to score as a run's model does, and saving it."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from datamodules.batches import Batches
from datamodules.features.extraction import Extractor
from datamodules.ranks import Ranks
from lightning_modules import BertBaseline, PostClassifier
from lightning_modules.exported.distilled import Distilled
from lightning_modules.exported.fine_tuned import FineTuned
from lightning_modules.settings import encoders_of
from rumorsift.exporting.fidelity import Fidelity
from rumorsift.exporting.for_transformers import classifier_of, tokenizer_of
from rumorsift.exporting.lessons import Lessons
from rumorsift.exporting.passages import own_words
from rumorsift.learner.detector import Detector
from rumorsift.learner.saved import weights_of
from rumorsift_core.run.model import WEIGHTS, write_weights
from rumorsift_core.task import Task


class Student(NamedTuple):
    """A model that has been taught, and how closely it follows its teacher."""

    model: PostClassifier
    fidelity: Fidelity


def write_student(teacher: Detector, lessons: Lessons, folder: Path) -> Student:
    """Teach the kind of model that suits the teacher, and write its weights and whatever else it reads."""
    model = teacher.model
    if isinstance(model, BertBaseline) and model.encoder.trains:
        return _write_fine_tuned(teacher, model, lessons, folder)
    return _write_distilled(teacher, lessons, folder)


def _write_distilled(teacher: Detector, lessons: Lessons, folder: Path) -> Student:
    model = teacher.model
    encoders = encoders_of(model)
    encoder = None
    if encoders and lessons.vectors is None:
        encoder = encoders[0].settings
    student = Distilled(encoder, model.hparams.get("pieces", 1), model.keep_links)
    student.arithmetic = model.arithmetic
    student.build(_bare(model.task))

    # This comes first, so that the teacher finds in the cache whatever had to be encoded.
    columns = Extractor()(student, lessons.texts, model.device, Ranks()).columns
    count = len(lessons.texts)
    [posts] = Batches(columns, torch.arange(count), count)
    if lessons.vectors is not None:
        posts["pooled"] = torch.from_numpy(lessons.vectors)
    probabilities = _probabilities(teacher, lessons)
    held_out = student.imitate(posts, own_words(lessons.texts), probabilities, model.threshold)
    write_weights(folder / WEIGHTS, weights_of(student))
    return _marked(student, held_out, model.decide(probabilities))


def _write_fine_tuned(teacher: Detector, model: BertBaseline, lessons: Lessons, folder: Path) -> Student:
    student = FineTuned()
    student.tokenizer = tokenizer_of(model.encoder, model.keep_links)
    student.classifier = classifier_of(model.encoder, model.task.classes)
    student.build(_bare(model.task))
    probabilities = _probabilities(teacher, lessons)
    held_out = student.to(model.device).eval().imitate(lessons.texts, probabilities)
    student.write_files(folder)
    return _marked(student, held_out, model.decide(probabilities))


def _marked(student: PostClassifier, held_out: Tensor, teachers_classes: Tensor) -> Student:
    fidelity = Fidelity.of(teachers_classes, student.decide(held_out), student.task.positive_index)
    return Student(student, fidelity)


def _probabilities(teacher: Detector, lessons: Lessons) -> Tensor:
    """Return the teacher's, ``[N, C]``, as it would score new posts. Those come with no advice."""
    times = None
    if teacher.model.uses_time:
        times = lessons.times
    scores = teacher.predict(lessons.texts, times, vectors=lessons.vectors)
    return torch.tensor(scores.drop(columns="predicted").to_numpy())


def _bare(task: Task) -> Task:
    """Return the task without its events and its advisers, which a student does not read."""
    return Task(task.classes, task.positive, language=task.language, vector_width=task.vector_width)
