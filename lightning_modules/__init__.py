"""The models, as LightningModules."""

from lightning_modules.base import PostClassifier
from lightning_modules.baseline import BertBaseline
from lightning_modules.ddt import DDT
from lightning_modules.exported.distilled import Distilled
from lightning_modules.exported.fine_tuned import FineTuned
from lightning_modules.kernel_detector import KernelDetector
from lightning_modules.stacking import StackingEnsemble
from lightning_modules.stream_detector import StreamDetector
from rumorsift_core.task import Task

__all__ = [
    "DDT",
    "BertBaseline",
    "Distilled",
    "FineTuned",
    "KernelDetector",
    "PostClassifier",
    "StackingEnsemble",
    "StreamDetector",
    "Task",
]
