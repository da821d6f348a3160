"""Risk during training, for any loop."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypedDict, cast

import numpy as np
from numpy.typing import NDArray

from tailgate.auditing.climb.ladder import climb
from tailgate.auditing.columns import Column, per_record
from tailgate.auditing.comparability.check import Comparability, comparability
from tailgate.auditing.evidence import Question
from tailgate.auditing.from_model import Given, scored
from tailgate.errors import InputError, import_extra
from tailgate.frameworks import torch as torch_framework
from tailgate.frameworks.protocol import Description, Loss, Reading, Scores
from tailgate.frameworks.torch.batched import BatchedSets
from tailgate.frameworks.torch.state import random_state_kept, unwrapped
from tailgate.gate.risk import Family, Risk
from tailgate.membership.attacks.traces import lt_iqr
from tailgate.membership.losses import Ints
from tailgate.membership.roc import resolvable_fpr
from tailgate.membership.tokens.prediction import Tuning

# A forward pass costs about a third of a training step, so two samples of this share cost 2% of an epoch.
_SHARE = 1 / 32
_FEWEST, _MOST = 100, 10_000

_log = logging.getLogger(__name__)

Outcome = tuple[Risk, float]


class MonitorOptions(TypedDict, total=False):
    """The arguments of `RiskMonitor`, which the callbacks take too."""

    members: Any
    non_members: Any
    max_tpr: float | None
    keep_best: bool
    traces: bool
    records: int | None
    fpr: float | None
    family: Family | None
    loss: Loss
    tokenizer: Any
    max_length: int | None
    groups: Column
    batch_size: int | None
    confidence: float


class _Sample(NamedTuple):
    sets: BatchedSets[Any]
    found: Comparability
    base: Scores | None
    tuning: Tuning | None


@dataclass(kw_only=True, eq=False, repr=False)
class RiskMonitor:
    """Follows a torch or transformers model's membership risk as it trains, on a fixed sample of records.

    The first `update` also reads both sets once, without the model, to make the checks that `audit` makes.
    No update changes the model or any random state, and none waits for another process. Make the monitor
    before training: it looks at the inputs of the first layer, until they are seen to be the members.

    Args:
        members, non_members: As for `audit`, but no streams.
        max_tpr: The risk budget, for all records together. With one, `fpr` is 0.001 by default.
        keep_best: Hold a copy, on the CPU, of the best weights that were `within_budget`.
        traces: Also record every member's loss at each update, for `most_at_risk`.
        records: How many of each set to sample. By default 1 in 32 members, from 100 to 10,000, and at
            least as many as the FPR needs.
        fpr, family, loss, tokenizer, max_length, groups, batch_size, confidence: As for `audit`.

    Attributes:
        history: The risk at each update.
        best: The place in `history` of the weights that `keep_best` holds; None while there are none.

    >>> import torch
    >>> x, y = torch.arange(400.0).sin()[:, None], torch.arange(400) % 4 // 2
    >>> monitor = RiskMonitor(members=(x[::2], y[::2]), non_members=(x[1::2], y[1::2]), max_tpr=0.5, fpr=0.01)
    >>> monitor.update(torch.nn.Linear(1, 2)).members, monitor.over_budget
    (100, False)
    """

    members: Any = None
    non_members: Any = None
    max_tpr: float | None = None
    keep_best: bool = False
    traces: bool = False
    records: int | None = None
    fpr: float | None = None
    family: Family | None = None
    loss: Loss = None
    tokenizer: Any = None
    max_length: int | None = None
    groups: Column = None
    batch_size: int | None = None
    confidence: float = 0.95

    def __post_init__(self) -> None:
        if self.keep_best and self.max_tpr is None:
            raise InputError("keep_best needs a risk budget: give `max_tpr`.")
        if self.records is not None and self.records < 1:
            raise InputError(f"records must be 1 or more, but it is {self.records}.")
        self._question = Question.of(
            fpr=self.fpr, max_tpr=self.max_tpr, confidence=self.confidence, scope="overall"
        )
        self.history: list[Risk] = []
        self.best: int | None = None
        self._prepared: _Sample | None = None
        self._traces: list[NDArray[np.float32]] = []
        self._best_score = -math.inf
        self._weights: dict[str, Any] = {}
        self.watch_inputs()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_prepared": None}  # a copy draws the same sample again, for its own model

    def update(
        self, model: Any, *, score: float | None = None, agree: Callable[[Outcome], Outcome] | None = None
    ) -> Risk:
        """Assess `model` as it is now.

        Args:
            score: How good the model is, higher being better, for `keep_best`. By default, the sampled
                non-members' mean loss, negated.
            agree: In distributed training, a broadcast from one process, so that all decide alike.
        """
        sets, found, base, tuning = self.prepare(model)
        scores = sets.scores(model)
        if self.traces:
            self._traces.append(scores.losses[0].astype(np.float32))
        evidence = scored(scores, base, found, own=sets.family(model), named=self.family, tuning=tuning)
        told = Description(**sets.doubts())
        doubt = self._inputs.doubt(model, sets) or evidence.doubt or told.doubt
        risk = climb(replace(evidence, description=told, doubt=doubt), self._question)
        outcome = risk, float(-scores.losses[1].mean() if score is None else score)
        risk, score = agree(outcome) if agree else outcome
        self.history.append(risk)
        if risk.doubt == self._inputs.CHANGED:  # and so were the inputs of earlier updates
            self.best, self._best_score, self._weights = None, -math.inf, {}
        if self.keep_best and self.within_budget and score > self._best_score:
            self.best, self._best_score = len(self.history) - 1, score
            self._weights = _changing_weights(model)
        return risk

    def watch_inputs(self) -> None:
        """Look afresh at what training gives the model, and forget what was trained before."""
        import_extra("torch", extra="torch")
        from tailgate.callbacks.inputs import InputCheck

        self._inputs = InputCheck(of_tokens=self.tokenizer is not None)

    @property
    def over_budget(self) -> bool:
        """Whether the latest estimate is above `max_tpr`: the time to stop."""
        return any(risk.tpr > (self.max_tpr or 1) for risk in self.history[-1:])

    @property
    def within_budget(self) -> bool:
        """Whether the latest update passes `max_tpr`: its whole interval is within it, and in no doubt."""
        return any(risk.decision == "PASS" if self.max_tpr else not risk.doubt for risk in self.history[-1:])

    @property
    def logs(self) -> dict[str, float]:
        """The latest figures, named for a logger; none when the two sets are not comparable."""
        risk = self.history[-1]
        if not risk.comparable:
            return {}
        figures = {"tpr": risk.tpr, "tpr_lower": risk.lower, "tpr_upper": risk.upper, "fpr": risk.fpr}
        figures["loss_auc"] = risk.loss_auc or 0.0
        return {f"membership_{name}": value for name, value in figures.items()}

    def restore_best(self, model: Any) -> Risk:
        """Put the weights that `keep_best` holds back into `model`, and give their risk."""
        if self.best is None:
            if not self.keep_best:
                raise InputError("no weights were kept. Make the monitor with `keep_best=True`.")
            closest = min(self.history, key=lambda risk: risk.upper, default=None)
            cause = "There was no update."
            if closest:
                cause = (
                    self._inputs.found
                    or closest.doubt
                    or (
                        f"The lowest upper bound was {closest.upper:.3g}. Evaluate earlier in training, "
                        "regularise more, or raise `records`."
                    )
                )
            raise InputError(
                f"no checkpoint was shown to be within the risk budget of {self.max_tpr:g}. {cause}"
            )
        for name, tensor in _tensors(model):
            if name in self._weights:
                tensor.detach().copy_(self._weights[name])
        return self.history[self.best]

    def finish(self, model: Any) -> None:
        """At the end of a framework's training: restore the best weights, or warn that there are none."""
        if self.keep_best:
            try:
                self.restore_best(model)
            except InputError as error:  # raising would lose the whole run
                _log.warning("The last weights are kept, since %s", error)

    def most_at_risk(self, count: int = 100) -> Ints:
        """The places among the members of those most at risk by LT-IQR, the highest first.

        They show who was a member, so they are never logged.
        """
        if len(self._traces) < 2:
            raise InputError("most_at_risk needs `traces=True` and at least 2 updates.")
        # A text with no token to score has no loss, and comes last.
        return np.argsort(-lt_iqr(np.nan_to_num(self._traces, posinf=np.inf)), kind="stable")[:count]

    def prepare(self, model: Any) -> _Sample:
        """Check the two sets and draw the sample, once. Called before training, it finds bad data early."""
        if self._prepared:
            return self._prepared
        if not torch_framework.takes(model):
            raise InputError("model: the monitor follows a torch module. Give any other to `tailgate.audit`.")
        if self.members is None or self.non_members is None:
            raise InputError("the monitor needs `members` and `non_members`: training and held-out records.")
        reading = Reading(self.loss, self.tokenizer, self.max_length, self.batch_size)
        given = Given(model, self.members, self.non_members, reading, self.groups)
        with random_state_kept(model):
            sets = cast("BatchedSets[Any]", given.read())
            if None in sets.sizes:
                raise InputError("the monitor cannot sample a stream. Give map-style data sets, or tensors.")
            found = comparability(sets.surveys(), per_record(sets, self.groups, "groups"))
        if self.max_tpr is not None and (found.doubt or not found.comparable):
            raise InputError(f"the risk budget cannot be held. {found.doubt or found.notes[0]}")
        for note in found.notes:
            _log.warning(note)
        usual = int(np.clip(_SHARE * len(found.rows[0]), _FEWEST, _MOST))
        records = self.records or max(usual, math.ceil(1 / (self._question.fpr or 1)))
        random = np.random.default_rng(0)
        rows = [np.sort(random.permutation(own)[:records]) for own in found.rows]
        resolvable_fpr(self._question.fpr, members=len(rows[0]), non_members=sum(map(len, rows[1:])))
        sample = sets.subset([np.arange(sets.sizes[0] or 0), rows[1]] if self.traces else rows)
        places = [rows[0] if self.traces else np.arange(len(rows[0])), np.arange(len(rows[1]))]
        with random_state_kept(model):
            base = sample.base_scores(None, lambda records: None)
        self._prepared = _Sample(sample, found._replace(rows=places), base, base and sets.describe().tuning)
        return self._prepared


def _tensors(model: Any) -> list[tuple[str, Any]]:
    return list(unwrapped(model).state_dict(keep_vars=True).items())


def _changing_weights(model: Any) -> dict[str, Any]:
    """A copy of what training changes; under an adapter, that leaves out the frozen base model."""
    frozen = {id(weight) for weight in model.parameters() if not weight.requires_grad}
    frozen = frozen if any(hasattr(part, "peft_config") for part in model.modules()) else set()
    tensors = ((name, tensor) for name, tensor in _tensors(model) if hasattr(tensor, "detach"))
    return {
        name: tensor.detach().to("cpu", copy=True) for name, tensor in tensors if id(tensor) not in frozen
    }
