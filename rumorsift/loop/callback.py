"""The active-learning step that follows each fit."""

from dataclasses import dataclass

import torch
from jsonargparse import lazy_instance
from pytorch_lightning import Callback, LightningModule, Trainer

from datamodules.base import PostsDataModule
from datamodules.errors import require
from lightning_modules import PostClassifier
from rumorsift.loop.examiner import Examiner
from rumorsift.loop.experiment import Experiment
from rumorsift.loop.oracles import Oracle, SimulatedOracle
from rumorsift.loop.randomness import derive_seed, reseed
from rumorsift.loop.schedule import Amount, check_amount
from rumorsift.loop.scoring import describe_pool, signals
from rumorsift.store.folder import RunFolder
from rumorsift.store.ledger import Round
from rumorsift.tracking.energy import Energy
from strategies import Entropy, Random, Strategy

DEFAULT_STRATEGY = lazy_instance(Entropy)
DEFAULT_ORACLE = lazy_instance(SimulatedOracle)


@dataclass(frozen=True)
class Context:
    """The parts of a run that the callback works on."""

    experiment: Experiment
    data: PostsDataModule
    examiner: Examiner
    folder: RunFolder
    energy: Energy
    seed: int


class ActiveLearning(Callback):
    """After each fit: score the test posts, pick from the pool, commit the round and ask the oracle.

    A whole number counts posts, and a fraction is a share of the target event: 1 is one post and 1.0 is all.

    Args:
        strategy: How to pick.
        oracle: Who answers.
        initial: The first labels, drawn at random.
        step: The labels added in each round.
        budget: The labels to stop at, the first ones included. A larger budget continues a run.
    """

    context: Context

    def __init__(
        self,
        strategy: Strategy = DEFAULT_STRATEGY,
        oracle: Oracle = DEFAULT_ORACLE,
        initial: Amount = 0.1,
        step: Amount = 0.05,
        budget: Amount = 0.5,
    ) -> None:
        for name, amount in (("initial", initial), ("step", step), ("budget", budget)):
            check_amount(f"active.{name}", amount)
        self.strategy, self.oracle = strategy, oracle
        self.initial, self.step, self.budget = initial, step, budget

    def ask(self) -> None:
        """Put the waiting posts to the oracle, unless its last answers have yet to be learnt."""
        experiment = self.context.experiment
        if not experiment.has_new_labels and (ids := experiment.propose()):
            experiment.record(self.oracle.answer(ids), self.oracle.who)

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # This is the last hook in which the model is still on its device.
        assert isinstance(pl_module, PostClassifier)
        context, model = self.context, pl_module
        experiment, data = context.experiment, context.data
        reseed(context.seed, "scoring", experiment.round)
        with trainer.precision_plugin.forward_context():
            test = signals(model, data.batches(data.split.test, model.scoring_batch_size))["probabilities"].cpu()
        picks, strategy = self._pick(trainer, model)
        cost = context.energy.stop()

        scores = context.examiner.scores(test, model.task.positive_index, experiment.labels)
        predictions = context.examiner.predictions(test)
        context.folder.stage_weights(model, experiment.round)
        experiment.commit(Round(scores, trainer.global_step, cost, predictions, picks, strategy))
        context.folder.publish(experiment.ledger)
        self.ask()

    def _pick(self, trainer: Trainer, model: PostClassifier) -> tuple[list[str], str]:
        experiment = self.context.experiment
        ids, labels, count = experiment.unlabelled, experiment.labels, experiment.query_size
        # A model that has seen one class has no boundary to be unsure about.
        strategy = self.strategy if len(set(labels.values())) > 1 else Random()
        name = type(strategy).__name__
        if not ids:
            return [], name
        with trainer.precision_plugin.forward_context():
            pool = describe_pool(model, self.context.data, ids, labels, set(strategy.needs))
        generator = torch.Generator().manual_seed(derive_seed(self.context.seed, "query", experiment.round))
        positions = strategy.query(pool, count, generator).tolist()
        require(
            len(positions) == count == len(set(positions) & set(range(len(ids)))),
            f"{name}.query must return {count} distinct positions below {len(ids)}",
        )
        return [ids[position] for position in positions], name
