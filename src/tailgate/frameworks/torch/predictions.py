"""A torch module's outputs and their labels as one loss for each record."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from tailgate.errors import InputError, import_extra, unknown
from tailgate.frameworks.protocol import Loss
from tailgate.frameworks.scales import Scale, has_missing_marks, misfit
from tailgate.frameworks.torch.calls import parts_of
from tailgate.gate.risk import LossKind
from tailgate.membership.losses import Floats, losses_from_logits, losses_from_signals
from tailgate.membership.values import as_array

IGNORED = -100  # the label of padding and prompts

_MOST_LABELS, _MOST_TAGS = 200, 2000  # of a record, that can count as its classes: any labels, or 0 and 1
_VALUES_AT_ONCE = 1 << 21
_TRIED, _FEWEST_VALUES = 5000, 3  # records that show a regressor's fit; different losses
_CONSTANT = (
    "`loss` gives nearly every record the same value, as one that compares a batch's records does on a "
    "single record. Give a `loss` that returns a value for each record."
)
_MISSING_MARKS = (
    "One value of the labels seems to mark those that are missing, and scoring it would hide the risk. Give "
    "as `loss` a function of outputs and labels that scores each record as training did, or 'squared' if "
    "every value is a real label."
)
_NO_CLASS_SCORES = (
    "For most records, the highest output is of a class that no label has. If the outputs are embeddings, "
    "give a module that ends in the classifier, or a `loss` for each record."
)
_MOST_SCALED, _UNLIKE_UNITS = 50, 10  # outputs, and the ratio of their variances
_KINDS: dict[str, LossKind] = {
    **dict.fromkeys(("cross_entropy", "CrossEntropyLoss", "nll_loss", "NLLLoss"), "cross_entropy"),
    **dict.fromkeys(("binary_cross_entropy", "binary_cross_entropy_with_logits"), "cross_entropy"),
    **dict.fromkeys(("BCELoss", "BCEWithLogitsLoss"), "cross_entropy"),
    **dict.fromkeys(("squared", "mse_loss", "MSELoss"), "squared"),
}


class Predictions:
    """Takes in batches of outputs and labels, and gives each record's loss.

    One small batch cannot show whether outputs are probabilities, or labels classes. So batches wait until
    there are many, those settle how to read them, and every later record is read in the same way.
    """

    def __init__(self, loss: Loss, device: Any, scale: Scale | None = None) -> None:
        self._scale = scale or np.asarray  # of a regressor's outputs and labels
        self._torch, self._device = import_extra("torch", extra="torch"), device
        self._asked = known_kind(loss)
        self._own = loss if callable(loss) and self._asked is None else None
        self._ignored = getattr(loss, "ignore_index", IGNORED)
        self._read: Callable[[Floats, Floats], Floats] | None = None
        self._waiting: list[tuple[Any, Any]] = []
        self._values, self._widths = 0, (0, 0)
        self._losses: list[Floats] = []
        self.kind: LossKind = "other" if self._own else self._asked or "cross_entropy"
        self.by_position = self.sequences = self.probabilities = self.binary = False
        self.has_unlike_units = False  # under the user's own loss, among the outputs of a regressor
        self._classes: list[Any] = []
        self._tops: list[Any] = []  # each record's highest output, where the outputs are classes' scores
        self._first: tuple[Floats, Floats] | None = None  # a regressor's first outputs and labels

    def add(self, output: Any, labels: Any, inputs: Callable[[], list[Any]] = list) -> None:
        """Take in a batch. `inputs()` show whether a language model's labels are still to be shifted."""
        if self._own:
            output, labels = _single_precision(output), _single_precision(labels)
            self._losses.append(_own_losses(self._own, output, labels.to(self._device)))
            table = labels.reshape(len(labels), -1)
            if len(self._losses) == 1 and getattr(output, "shape", None) == labels.shape:
                values = as_array(table, "labels")
                self.has_unlike_units = bool(np.abs(values).max() > 1 and np.ptp(_units(values)))
            if table.shape[1] == 1 or ((table == 0) | (table == 1)).all():
                self._keep_classes(as_array(table[:, :_MOST_TAGS], "labels"), tags=table.shape[1] > 1)
            return
        output = main_tensor(output)
        if len(labels) == 1 and output.shape[:1] != (1,):  # squeezed
            output = output[None]
        if output.shape[:1] != labels.shape[:1]:
            raise InputError(
                f"model: gave outputs of shape {tuple(output.shape)} for {len(labels):,} records. Put the "
                "batch first, or give `loss=`, a function of outputs and labels that gives each one's loss."
            )
        if labels.numel() > len(labels) and output.numel() > labels.numel():
            self._flush()
            self._losses.append(self._position_losses(output, labels.to(output.device), inputs()))
            return
        output, labels = output.reshape(len(labels), -1), labels.reshape(len(labels), -1)
        widths = output.shape[1], labels.shape[1]
        if self._values > _VALUES_AT_ONCE or widths != self._widths:
            self._flush()
        # Copies, since a loader's worker or a compiled model may use the same memory again.
        self._waiting.append((output.clone(), labels.clone()))
        self._values, self._widths = self._values + output.numel(), widths

    def losses(self) -> Floats:
        """Return the loss of every record taken in, in order."""
        self._flush()
        return np.concatenate([np.empty(0), *self._losses])

    def doubts(self) -> dict[str, Any]:
        """Return the `doubt` or `unpredictable` of a `Description`, if these losses may hide the risk."""
        if self._own and len(np.unique(self.losses().round(4))) <= _FEWEST_VALUES:
            return {"doubt": _CONSTANT}
        if self._first and has_missing_marks(*self._first, is_guess=self._asked is None):
            return {"doubt": _MISSING_MARKS}
        if self._tops and np.median(np.concatenate(self._tops)) > max(map(np.max, self._classes)):
            return {"doubt": _NO_CLASS_SCORES}
        return misfit(*self._first) if self._first else {}

    def classes(self) -> NDArray[Any] | None:
        """Return the class of every record taken in, or its row of labels if it has several."""
        if (
            sum(map(len, self._classes)) != len(self.losses())
            or len({c.shape[1] for c in self._classes}) != 1
        ):
            return None
        classes = np.concatenate(self._classes)
        return classes[:, 0] if classes.shape[1] == 1 else classes

    def _keep_classes(self, labels: Floats, *, tags: bool) -> None:
        most, kind = (_MOST_TAGS, np.int8) if tags else (_MOST_LABELS, np.float32)
        self._classes.append(labels[:, :most].astype(kind))

    def _flush(self) -> None:
        if self._waiting:
            outputs, labels = (
                as_array(self._torch.cat(part), "labels") for part in zip(*self._waiting, strict=True)
            )
            self._read = self._read or self._choose(outputs, labels)
            self._losses.append(self._read(outputs, labels))
            if self.binary:
                labels = np.where(labels > 0.5, 1.0, 0.0)
            elif self.kind == "cross_entropy":
                labels = labels.argmax(axis=1, keepdims=True) if labels.shape[1] > 1 else labels
                self._tops.append(outputs.argmax(axis=1))
            self._keep_classes(labels, tags=self.binary)
            self._waiting, self._values = [], 0

    def _choose(self, outputs: Floats, labels: Floats) -> Callable[[Floats, Floats], Floats]:
        several = outputs.shape[1] > 1
        if labels.shape[1] not in (1, outputs.shape[1]) or (
            self._asked == "squared" and labels.shape != outputs.shape
        ):
            raise _misfit(outputs.shape, labels.shape)
        if self._asked != "squared":
            if several and (labels.shape[1] == 1 or _are_shares(labels)):
                self.probabilities = _are_shares(outputs)
                return partial(_class_losses, probabilities=self.probabilities)
            if self._asked or np.isin(labels, (0, 1)).all() or np.isin(labels, (-1, 1)).all():
                self.binary, self.probabilities = True, bool(((outputs >= 0) & (outputs <= 1)).all())
                return partial(_binary_losses, probabilities=self.probabilities)
        self.kind = "squared"
        self._first = outputs[:_TRIED], labels[:_TRIED]
        units = _units(self._scale(labels))
        return lambda outputs, labels: np.asarray(
            ((self._scale(outputs) - self._scale(labels)) ** 2 / units).mean(axis=1)
        )

    def _position_losses(self, output: Any, labels: Any, inputs: list[Any]) -> Floats:
        """Return the mean cross-entropy over each record's tokens or pixels."""
        if labels.ndim == output.ndim:
            labels = labels.squeeze(1)
        classes_second = output.shape[:1] + output.shape[2:] == labels.shape
        if classes_second and (output.ndim > 3 or output.shape[:-1] != labels.shape):
            output = output.movedim(1, -1)
        if output.shape[:-1] != labels.shape or labels.is_floating_point():
            raise _misfit(output.shape, labels.shape)
        self.by_position, self.sequences = True, labels.ndim == 2
        scored = (labels != self._ignored) & (labels != IGNORED)
        if is_language := any(_repeats(labels, scored, part) for part in inputs):
            output, labels, scored = output[:, :-1], labels[:, 1:], scored[:, 1:]
        if ((labels < 0) | (labels >= output.shape[-1]))[scored].any():
            raise InputError(
                f"labels: must be class indices below {output.shape[-1]:,}, or {IGNORED} to skip one."
            )
        if output.shape[-1] <= _MOST_LABELS and not (is_language or _follows(labels, scored, inputs)):
            # A record belongs to each class that one of its tokens or pixels has.
            has = labels.new_zeros(len(labels), output.shape[-1] + 1, dtype=self._torch.int8)
            has.scatter_(1, (labels.long() + 1).masked_fill(~scored, 0).flatten(1), 1)
            self._keep_classes(as_array(has[:, 1:], "labels"), tags=True)
        losses = []
        for own, wanted, where in zip(output, labels, scored, strict=True):
            logits = own[where].float()
            if len(logits) and _are_shares(as_array(logits[:8], "outputs")):
                logits = logits.log()
            losses.append(self._torch.nn.functional.cross_entropy(logits, wanted[where].long()))
        return as_array(self._torch.stack(losses), "losses")


def _units(labels: Floats) -> Floats:
    """What to divide each output's squared error by, so that one in large units does not drown the others."""
    units: Floats = labels.var(axis=0)
    if units.any() and (len(units) > _MOST_SCALED or not units.all()):  # some, such as pixels, hardly vary
        units = units.clip(np.median(units[units > 0]))
    return units if units.max() > _UNLIKE_UNITS * units.min() else np.ones_like(units)


def _repeats(labels: Any, scored: Any, part: Any) -> bool:
    """Whether `labels` are the tokens in `part`. Tags can equal a mask of 0 and 1 by chance."""
    same = part.shape == labels.shape and (part.to(labels.device) == labels)[scored].all()
    return bool(same and (labels[scored] > 1).any())


def _follows(labels: Any, scored: Any, inputs: list[Any]) -> bool:
    """Whether `labels` are the next tokens of an input."""
    alike = (part for part in inputs if part.shape == labels.shape and part.ndim == 2)
    return any(_repeats(labels[:, :-1], scored[:, :-1], part[:, 1:]) for part in alike)


def main_tensor(output: Any) -> Any:
    """Find the logits among whatever a module returns."""
    while not hasattr(output, "shape"):
        if hasattr(output, "keys") and (names := [name for name in ("logits", "out") if name in output]):
            output = output[names[0]]
        elif hasattr(output, "keys") and len(output) == 1:
            output = next(iter(output.values()))
        elif isinstance(output, tuple | list) and output:
            # A scalar in front is the batch's loss, or stands in for it.
            parts = (part for part in output if not isinstance(part, int | float | None))
            output = next((part for part in parts if getattr(part, "ndim", 1)), None)
        else:
            raise InputError(
                f"model: returned a {type(output).__name__} with no `logits`. Give `loss=`, a function of "
                "outputs and labels that returns each record's loss."
            )
    return output


def has_second_head(output: Any, labels: Any, loss: Loss) -> bool:
    """Tell whether a module returns class scores beside its first, and not the same ones in another form."""
    first = main_tensor(output)
    shaped = (own for own in parts_of(output) if getattr(own, "shape", None) == first.shape)
    heads = [own for own in shaped if own.is_floating_point()]
    losses = []
    for scores in heads if heads[1:] else ():
        read = Predictions(loss, first.device)
        read.add(scores, labels)
        losses.append(read.losses().clip(max=5))  # a probability of 0 has lost what its logit held
        if read.kind != "cross_entropy":
            return False
    return not all(np.allclose(losses[0], own, atol=0.05) for own in losses[1:])


def known_kind(loss: Loss) -> LossKind | None:
    """Name the kind of a standard loss. It is computed without class weights or smoothing, which blur it."""
    if isinstance(loss, str):
        if loss not in ("cross_entropy", "squared"):
            raise unknown("loss", loss, ("cross_entropy", "squared"))
        return _KINDS[loss]
    if not getattr(loss, "__module__", "").startswith("torch.nn"):
        return None
    return _KINDS.get(getattr(loss, "__name__", type(loss).__name__))


def _own_losses(loss: Callable[[Any, Any], Any], output: Any, labels: Any) -> Floats:
    """Apply the user's loss. One that reduces a batch to a number is called on each record alone."""
    if hasattr(loss, "reduction"):
        loss = copy.copy(loss)
        loss.reduction = "none"
    values, records = as_array(loss(output, labels), "loss"), len(labels)
    # A square comes from subtracting a row of labels from a column of outputs.
    if values.shape[:1] == (records,) and values.shape != (records, records):
        return np.asarray(values.reshape(records, -1).mean(axis=1))
    alone = (loss(_row(output, row), _row(labels, row)) for row in range(records))
    return np.array([as_array(value, "loss").mean() for value in alone])


def _single_precision(value: Any) -> Any:
    return value.float() if hasattr(value, "is_floating_point") and value.is_floating_point() else value


def _row(value: Any, row: int) -> Any:
    """Make a batch of one record twice over, since `squeeze` would take a batch of one apart."""
    if hasattr(value, "keys"):
        return type(value)(**{name: _row(part, row) for name, part in value.items()})
    if isinstance(value, tuple | list):
        return tuple(_row(part, row) for part in value)
    return value[[row, row]] if getattr(value, "ndim", 0) else value


def _are_shares(table: Floats) -> bool:
    return bool((table >= 0).all() and (np.abs(table.sum(axis=1) - 1) < 0.02).all())


def _class_losses(outputs: Floats, labels: Floats, *, probabilities: bool) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        logits = np.log(outputs) if probabilities else outputs
    return losses_from_logits(logits, labels.argmax(axis=1) if labels.shape[1] > 1 else labels)


def _binary_losses(outputs: Floats, labels: Floats, *, probabilities: bool) -> Floats:
    logits = logit(outputs) if probabilities else outputs
    return np.asarray(losses_from_signals(np.where(labels > 0.5, logits, -logits)).mean(axis=1))


def _misfit(outputs: tuple[int, ...], labels: tuple[int, ...]) -> InputError:
    return InputError(
        f"labels: shape {tuple(labels)} does not fit outputs of shape {tuple(outputs)}. Give `loss=`, a "
        "function of outputs and labels that returns each record's loss."
    )
