"""What an oracle must do."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence

from rumorsift.learner.active_learner import ActiveLearner


class Oracle(ABC):
    """A source of labels."""

    who = "oracle"
    """The name that its answers are saved under."""
    is_person = False
    """Whether its answers come later, so that the job must save and exit."""
    instructions = "The oracle gave no answers."
    """What to tell the user when the run waits for it."""

    def begin(self, learner: ActiveLearner) -> None:
        """Start work, and record any answers that have come in since the last run."""
        self.learner = learner

    @abstractmethod
    def answer(self, ids: Sequence[str]) -> Mapping[str, str | None]:
        """Return the labels that are available now, by post id. The label None skips a post.

        Unless it ``is_person``, a skip costs budget. Posts that it leaves out are asked about again until it answers
        no more of them, and are then skipped. With no answer to a whole batch the run stops, and can be resumed.
        """
