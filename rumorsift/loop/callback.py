"""The active-learning step that follows each fit."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import torch
from jsonargparse import lazy_instance
from pytorch_lightning import Callback, LightningModule, Trainer
from torch import Tensor

from datamodules.base import PostsDataModule
from datamodules.errors import require
from lightning_modules import PostClassifier
from rumorsift.cluster import ranks
from rumorsift.labelling.experiment import Plan
from rumorsift.labelling.oracles import Oracle, SimulatedOracle
from rumorsift.labelling.schedule import Amount, check_amount
from rumorsift.loop.keeper import Keeper, Outcome
from rumorsift.loop.randomness import derive_seed, reseed
from rumorsift.loop.scoring import describe_pool, shortlisted, signals
from rumorsift.tracking.energy import Cost, Energy
from strategies import Entropy, Pool, Random, Strategy

DEFAULT_STRATEGY = lazy_instance(Entropy)
DEFAULT_ORACLE = lazy_instance(SimulatedOracle)


@dataclass(frozen=True)
class Context:
    """What the callback works on in one round. Only rank 0 has the ``keeper``."""

    plan: Plan
    data: PostsDataModule
    keeper: Keeper | None
    energy: Energy
    seed: int


class ActiveLearning(Callback):
    """After each fit: score the test posts, pick from the pool, commit the round and ask the oracle.

    A whole number counts posts, and a fraction is a share of the target event: 1 is one post and 1.0 is all.

    Args:
        strategy: How to pick.
        oracle: Who answers. For a table that lacks labels, the simulated one gives way to FileOracle.
        initial: The first labels, drawn at random.
        step: The labels added in each round.
        budget: The labels to stop at, the first ones included. A larger budget continues a run.
        audit: The share of later labels that are drawn at random, to estimate the accuracy without test posts.
        settle: Stop once the predictions agree this well (Cohen's kappa) with those of 50 questions before, and
            asking turns up little misinformation that was not flagged. It needs an audit.
    """

    context: Context

    def __init__(
        self,
        strategy: Strategy = DEFAULT_STRATEGY,
        oracle: Oracle = DEFAULT_ORACLE,
        initial: Amount = 0.1,
        step: Amount = 0.05,
        budget: Amount = 0.5,
        audit: float = 0.0,
        settle: float | None = None,
    ) -> None:
        for name, amount in (("initial", initial), ("step", step), ("budget", budget)):
            check_amount(f"active.{name}", amount)
        require(0 <= audit <= 1, f"active.audit is a share from 0 to 1, not {audit}")
        require(settle is None or 0 < settle <= 1, f"active.settle must be above 0 and up to 1, not {settle}")
        self.strategy, self.oracle = strategy, oracle
        self.initial, self.step, self.budget = initial, step, budget
        self.audit, self.settle = audit, settle

    def on_train_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        # This is the last hook in which the model is still on its device.
        assert isinstance(pl_module, PostClassifier)
        context, model = self.context, pl_module
        plan, data, keeper = context.plan, context.data, context.keeper
        # A model that has seen one class has no boundary to be unsure about.
        strategy = self.strategy if len(set(plan.labels.values())) > 1 else Random()
        generator = torch.Generator().manual_seed(derive_seed(context.seed, "query", plan.number))
        ids = shortlisted(plan.candidates, set(strategy.needs), plan.slots.count(None), generator)

        def probabilities(posts: list[str]) -> Tensor:
            return signals(model, data.batches(posts, model.scoring_batch_size))["probabilities"].cpu()

        reseed(context.seed, "scoring", plan.number)
        with trainer.precision_plugin.forward_context():
            test = probabilities(data.split.test) if data.split.test else None
            pool = describe_pool(model, data, ids, plan.labels, set(strategy.needs)) if None in plan.slots else None
            scores = None
            if self.audit or self.settle or test is None:
                scores = pd.DataFrame(probabilities(data.split.pool).numpy(), data.split.pool, list(data.classes))
        picks = ranks.on_first(lambda: self._pick(strategy, pool, ids, generator))
        cost = Cost.together(ranks.on_each(context.energy.stop))
        outcome = Outcome(model, trainer.global_step, cost, test, scores, picks, type(strategy).__name__)
        ranks.on_first(lambda: keeper.commit(plan, outcome) if keeper else None)

    def _pick(self, strategy: Strategy, pool: Pool | None, ids: list[str], generator: torch.Generator) -> list[str]:
        slots: list[Any] = self.context.plan.slots
        count = slots.count(None)
        positions = strategy.query(pool, count, generator).tolist() if pool else []
        require(
            len(positions) == count == len({position for position in positions if position in range(len(ids))}),
            f"{type(strategy).__name__}.query must return {count} distinct positions below {len(ids)}",
        )
        picked = (ids[position] for position in positions)
        return [next(picked) if drawn is None else drawn for drawn in slots]
