"""Members and non-members of a torch module: batches of tensors, as tuples or as dicts."""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from tailgate.errors import InputError
from tailgate.frameworks.protocol import (
    NAMES,
    Advance,
    CannotRetrain,
    Description,
    Pool,
    Reading,
    Retraining,
    Scores,
    View,
    given_sets,
    inner_view,
)
from tailgate.frameworks.scales import Scale, other_scales
from tailgate.frameworks.survey import Digests, Inputs, Survey, digest, joined, row_digests
from tailgate.frameworks.torch.batched import BatchedSets
from tailgate.frameworks.torch.calls import Call, Splitter, parts_of
from tailgate.frameworks.torch.lightning import check_steps, through_hooks
from tailgate.frameworks.torch.predictions import Predictions, has_second_head, known_kind, main_tensor
from tailgate.frameworks.torch.queries import Query
from tailgate.frameworks.torch.retraining import Fitting
from tailgate.frameworks.torch.sources import Source
from tailgate.frameworks.torch.state import evaluating, placement, unwrapped
from tailgate.frameworks.torch.together import Together, usual_loss
from tailgate.frameworks.torch.weights.attacks import EmbeddingSizes, Neighbours
from tailgate.frameworks.torch.weights.digests import module_digest
from tailgate.frameworks.torch.weights.spare import spare_weights
from tailgate.frameworks.torch.weights.stored import (
    as_numpy,
    holds_records,
    idle_parts,
    shipped_arrays,
    trained_by,
    trained_layers,
)
from tailgate.gate.risk import Family
from tailgate.membership.losses import Ints

_WIDEST = 1024  # values; a larger record is described by its coarse shape
_LINES, _PATCHES = 8, 4  # the lines of an image that are looked at, and the patches along each side
_STRETCHES = 200  # of any other large record
_SAME, _FEW = 0.9999, 0.01  # the correlation of a record with its stored copy; a share of the members
_DENSE_LAYERS = ("Linear", "BatchNorm", "LayerNorm", "RMSNorm", "GroupNorm", "PReLU")

_SEVERAL_HEADS = (
    "The model has several heads, and only the first was tested. Audit each on its own labels, with a "
    "`loss=` that reads it, or with a module that returns it alone."
)
_IDLE_HEAD = (
    "The model has a layer that evaluation does not run, such as another task's head, and it was not tested. "
    "Delete it before the release, audit each head in a module that returns it alone or, if only these "
    "answers are released, say `release: queries`."
)
_ROW_FOR_EACH_ID = (
    "The model has an embedding for each id or word, which can give members away while its losses look safe."
)
_UNTESTED_ROWS = (
    "The model's tables have rows that belong to single members, and only held-out records can show what "
    "they give away. Give `non_members` or, if only answers are released, say `release: queries`."
)
_UNEVEN = (
    "The loader's sampler may favour some records, which a recipe cannot repeat. Give `audit` the data "
    "sets, and a function as `train` that builds the loader."
)
_SQUARED = (
    "The figures are of squared errors with the outputs scaled alike, which give away more than `loss`."
)


class Tensors(BatchedSets[Call]):
    """A loader, a data set or an `(x, y)` pair for each set."""

    def __init__(self, model: Any, data: Sequence[Any], reading: Reading) -> None:
        sources = [Source(own, name, batch_size=reading.batch_size) for name, own in given_sets(data).items()]
        super().__init__(model, sources)
        unlabelled = reading.loss not in (None, "cross_entropy")
        self._split = Splitter(unwrapped(model), unlabelled=unlabelled, beside=tuple(reading.beside))
        self._loss, self._released = reading.loss, reading.weights_released
        self._repeatable, self._labelless, self._read_as = False, False, Predictions(self._loss, None)
        self._several_heads, self._given = False, (data, reading)
        self._has_ids = self._untested_rows = self._has_idle_head = False
        self._twins: list[Any] = []
        self._arrays = shipped_arrays(model)  # before it runs, since it may keep what it is asked
        self._scale: Scale | None = None
        self._judged_by = self._loss
        inner = unwrapped(model, holders=False)
        self._lightning = inner if hasattr(inner, "on_after_batch_transfer") else None

    def family(self, model: Any) -> Family | None:
        model = unwrapped(model)
        names = {part: getattr(part, "original_name", type(part).__name__) for part in model.modules()}
        layers = {name for part, name in names.items() if list(part.parameters(recurse=False))}
        if self._read_as.sequences and "Embedding" in layers:
            return language_family(model)
        shapes = [shape for inputs in self.surveys()[0].sample[:1] for shape in inputs.layout]
        attends = any("Attention" in name for name in names.values())
        if any("Conv2d" in name or "Conv3d" in name for name in layers) or (attends and len(shapes[0]) > 2):
            return "vision"
        dense = layers and not attends and all(any(kind in name for kind in _DENSE_LAYERS) for name in layers)
        return "dense" if dense else None

    def scores(self, model: Any, advance: Advance = lambda records: None, *, attacks: bool = False) -> Scores:
        audited, model = model is self.model, unwrapped(model)
        place, unchecked = placement(model), not self._repeatable
        predictions, counts = Predictions(self._judged_by, place[0], self._scale), []
        attacked = attacks and self._released
        sizes = EmbeddingSizes(model if attacked or unchecked else None)
        neighbours = Neighbours(model if attacked else None)
        with evaluating(model):
            for source in self._sources:
                counts.append(0)
                for call in map(self._moved, self._read(source)):
                    records = len(call.labels)
                    with sizes.of_batch(records), neighbours.of_batch(records, call.inputs()):
                        output = _run(model, call, place, source.name)
                    if not self._repeatable:
                        self._check_repeatable(model, call, output)
                        self._several_heads = self._has_other_heads(model, call, output)
                        if audited and self._released:
                            self._sort_idle_parts(model, call, output)
                        images = (part.shape[2:] for part in call.inputs() if _are_images(part))
                        self.image_size = tuple(next((own for own in images if min(own) >= _LINES), ()))
                        self._labelless = any(part is call.labels for part in call.inputs())
                    predictions.add(output, call.labels, call.inputs)
                    counts[-1] += records
                    advance(records)
            losses = predictions.losses()
            if self._lightning is not None and unchecked:
                self._check_steps(self._sources[0])
        if audited:
            self._read_as = predictions
        self._has_ids |= sizes.has_ids
        found = {"embedding": sizes.scores, "embedding_bank": neighbours.scores} if attacked else {}
        others = {name: np.split(np.concatenate(own), counts[:-1]) for name, own in found.items() if own}
        if attacked and len(counts) == 1:
            stored = sum((own > _SAME).sum() for own in neighbours.scores)
            alone = 0 if predictions.sequences else sizes.rows_read_once()
            self._untested_rows, others = max(stored, alone) > _FEW * counts[0], {}
        return Scores(np.split(losses, counts[:-1]), predictions.kind, others, [])

    def classes(self) -> Sequence[Any] | None:
        classes = None if self._labelless else self._read_as.classes()
        return None if classes is None else np.split(classes, [len(self.surveys()[0])])[: len(self._sources)]

    def describe(self, people: Ints | None = None) -> Description:
        model = unwrapped(self.model)
        recipe = {"model": type(model).__name__, "weights": f"{sum(w.numel() for w in model.parameters()):,}"}
        remedy = "Train for fewer epochs, raise `weight_decay` or dropout, add records, or use DP-SGD."
        stores, doubts = holds_records(self.model, self.surveys()[0], self._arrays), self.doubts()
        # A monitor does not ask this: masks and averages belong in a model that is still training.
        if self._released and not doubts.get("doubt"):
            with evaluating(model):
                call = next(self._chunks(NAMES[0], self._sources[0].start()))
                run = partial(_run, call=call, place=placement(model), name=NAMES[0])
                doubts["doubt"] = spare_weights(model, run, self._twins)
        return Description(module_digest(model), recipe, remedy, holds_records=stores, **doubts)

    def doubts(self) -> dict[str, Any]:
        doubts = self._read_as.doubts()
        if self._has_idle_head:
            doubts["doubt"] = _IDLE_HEAD
        if self._several_heads or self._untested_rows:
            doubts["doubt"] = _SEVERAL_HEADS if self._several_heads else _UNTESTED_ROWS
        if self._has_ids and self.family(self.model) is None:
            doubts["unpredictable"] = _ROW_FOR_EACH_ID
        return doubts

    def views(self) -> Iterator[View]:
        if self._scale:
            return
        labels = self.classes() if self._read_as.kind == "squared" else None
        for about, scale in other_scales(labels[0]) if labels else ():
            scaled = copy.copy(self)
            scaled._scale = scale
            yield View(about, scaled, inside=False)
        if self._judged_by is not self._loss:
            return
        if self._read_as.has_unlike_units:
            squared = copy.copy(self)
            squared._judged_by = "squared"
            yield View(_SQUARED, squared, inside=False)
        yield from (inner_view(Tensors(twin, *self._given)) for twin in self._twins)

    def _sort_idle_parts(self, model: Any, call: Call, output: Any) -> None:
        """Find the parts that evaluation does not run: whole models of these records, and further heads."""
        run = partial(_run, call=call, place=placement(model), name=NAMES[0])
        self._twins, heads = [], []
        for part in idle_parts(model, run):
            with suppress(InputError):  # it is no model of these records, but a layer or a loss
                self._twins += [part] if main_tensor(run(part)).shape == main_tensor(output).shape else []
            heads += [] if part in self._twins else trained_layers(part)
        if heads and (self._loss is None or known_kind(self._loss)):
            output, heads = _traced(model, call, heads)  # a layer's weights may be used without calling it
            self._has_idle_head = bool({*heads} - trained_by(main_tensor(output)))

    def _moved(self, call: Call) -> Call:
        """Apply the query to a batch's images, and to any masks or labels with a value at each pixel."""
        if self._query == Query():
            return call
        size = next(part.shape[2:] for part in call.inputs() if _are_images(part))
        return call.mapped(lambda part: self._query(part) if part.shape[1:][-2:] == size else part)

    def _has_other_heads(self, model: Any, call: Call, output: Any) -> bool:
        """Whether a classifier returns other scores for its classes too, or any from further weights."""
        if hasattr(output, "shape") or (self._loss is not None and known_kind(self._loss) != "cross_entropy"):
            return False
        if has_second_head(output, call.labels, self._loss):
            return True
        output, _ = _traced(model, call, [])
        first = trained_by(main_tensor(output))
        others = (own for own in parts_of(output) if torch.is_tensor(own) and own.ndim == 2)
        return any(trained_by(own) - first for own in others)

    def retraining(self, pool: Pool, train: Any) -> Retraining | None:
        if train is None:
            return None
        if callable(train):
            return Fitting(self, pool, train)
        if not isinstance(train, Mapping):
            raise InputError("train: must be a function `fit(records, seed)`, or a dict of settings.")
        if not self._sources[0].is_even:
            raise CannotRetrain(_UNEVEN)
        read_as, named = self._read_as, train.get("loss")
        kind = "squared" if read_as.kind == "squared" else "binary" if read_as.binary else "classes"
        if not (named is None or callable(named) or known_kind(str(named)) == read_as.kind):
            raise InputError(f"train: the audited losses are not of the kind {named}. Give `audit` that too.")
        if read_as.by_position and not (callable(named) or callable(self._loss)):
            raise InputError("train: for a label at each token or pixel, give `loss` as a function.")
        usual = self._loss if callable(self._loss) else usual_loss(kind, probabilities=read_as.probabilities)
        return Together(self, pool, train, usual)

    def _chunks(self, name: str, batches: Iterable[Any], *, eager: bool = False) -> Iterator[Call]:
        return (self._split(self._prepared(batch), name) for batch in batches)

    def _prepared(self, batch: Any) -> Any:
        return through_hooks(self._lightning, batch) if self._lightning is not None else batch

    def _check_steps(self, source: Source) -> None:
        model, batch = unwrapped(self.model), self._prepared(next(source.start()))
        call = self._split(batch, source.name)
        check_steps(self._lightning, batch, lambda: _run(model, call, placement(model), source.name))

    def _survey(self, chunk: Call, survey: Survey) -> None:
        # An input that is not one for each record, such as a mask that all share, tells none apart.
        records = chunk.labels.shape[:1]
        parts = [as_numpy(part) for part in (*chunk.inputs(), chunk.labels) if part.shape[:1] == records]
        digests = [_digests(part) for part in parts]
        survey.features.append(digests[0])
        survey.add(joined(digests), partial(_describe, parts))

    def _check_repeatable(self, model: Any, call: Call, output: Any) -> None:
        device, dtype = placement(model)
        once, again = Predictions(self._loss, device), Predictions(self._loss, device)
        once.add(output, call.labels, call.inputs)
        again.add(_run(model, call, (device, dtype), NAMES[0]), call.labels, call.inputs)
        # A GPU may add in another order each time, which shows most in 16 bits.
        tolerance = 0.05 if dtype.itemsize < 4 else 0.002
        if not np.allclose(once.losses(), again.losses(), rtol=tolerance, atol=0, equal_nan=True):
            raise InputError(
                "model: the same record gives two losses in evaluation mode, and that noise hides the risk. "
                "Make its augmentation, sampling and dropout depend on `self.training`."
            )
        self._repeatable = True


def language_family(model: Any) -> Family:
    """A model that was loaded from somewhere counts as fine-tuned; one built from a config does not."""
    loaded = (getattr(getattr(part, "config", None), "name_or_path", "") for part in model.modules())
    return "finetuned_language" if hasattr(model, "peft_config") or any(loaded) else "language"


def _run(model: Any, call: Call, place: tuple[Any, Any], name: str) -> Any:
    try:
        positional, named = call.to(*place).arguments()
        return model(*positional, **named)
    except Exception as error:
        shapes = ", ".join(f"{tuple(part.shape)} {part.dtype}" for part in call.inputs())
        raise InputError(
            f"{name}: the model raised {type(error).__name__} on a batch of {shapes}. Give batches as it "
            "takes them in training, with the labels last; if memory ran out, lower `batch_size`."
        ) from error


def _traced(model: Any, call: Call, weights: list[Any]) -> tuple[Any, list[Any]]:
    """Return the output with its graph of gradients, and these `weights` as that graph holds them."""
    if any(own.is_inference() for own in model.parameters()):  # no graph can hold those
        model, weights = copy.deepcopy((model, weights))
    call = call.mapped(lambda part: part.clone())
    with torch.enable_grad():
        return _run(model, call, placement(model), NAMES[0]), weights


def _digests(part: NDArray[Any]) -> Digests:
    rows = part.reshape(len(part), -1)
    if rows.shape[1] == 1:
        return rows[:, 0].astype(np.float64).view(np.uint64)
    if part.dtype.kind == "f" or part.ndim > 2:
        return row_digests(rows)
    # Padding depends on the rest of the batch. It is 0 in inputs, and negative in labels.
    return digest(row.tobytes().rstrip(b"\0") for row in rows.astype(np.int64).clip(min=0))


def _describe(parts: Sequence[NDArray[Any]], rows: Ints) -> Inputs:
    numbers, columns, tokens = [np.empty((len(rows), 0))], [], [np.empty((len(rows), 0), dtype=np.int64)]
    for part in parts:
        some = part[rows, :, :: max(1, part.shape[2] // _LINES)] if _are_images(part) else part[rows]
        flat = some.reshape(len(rows), -1).astype(np.float32, copy=False)
        if some.ndim == 2 and some.dtype.kind != "f":
            tokens.append(some)
        else:  # figures that padding leaves alone
            numbers += [flat.sum(axis=1), np.vecdot(flat, flat)]
        columns.append(flat if flat.shape[1] <= _WIDEST and some.ndim < 4 else _outline(some))
    layout = tuple(part.shape[1:] for part in parts)
    return Inputs(np.column_stack(numbers), list(np.hstack(tokens)), np.hstack(columns), layout)


def _are_images(part: NDArray[Any]) -> bool:
    return part.ndim == 4 and part.shape[1] <= 4


def _outline(some: NDArray[Any]) -> NDArray[Any]:
    """Summarise images and other large records by their coarse shape, contrast and sharpness."""
    planes = torch.from_numpy(some).float()
    if _are_images(some):
        coarse = torch.nn.functional.adaptive_avg_pool2d(planes, _PATCHES)
    else:
        planes = planes.flatten(1)[:, None]
        coarse = torch.nn.functional.adaptive_avg_pool1d(planes, min(planes.shape[2], _STRETCHES))
    values = planes.flatten(2)
    traits = (coarse, values.norm(dim=2), values.amin(dim=2), values.amax(dim=2), values.diff().norm(dim=2))
    return as_numpy(torch.cat([trait.flatten(1) for trait in traits], dim=1))
