"""Members and non-members of a transformers model that reads text."""

import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from tailgate.errors import InputError, import_extra
from tailgate.frameworks.protocol import Advance, Reading, Scores, given_sets
from tailgate.frameworks.survey import Inputs, Survey, digest, joined
from tailgate.frameworks.torch.batched import BatchedSets
from tailgate.frameworks.torch.modules import language_family
from tailgate.frameworks.torch.predictions import Predictions
from tailgate.frameworks.torch.sources import Source
from tailgate.frameworks.torch.state import evaluating, placement, under_adapter, unwrapped
from tailgate.frameworks.transformers.adapters import adapter_off, has_adapter
from tailgate.frameworks.transformers.encoding import Encoded, Encoder, Record
from tailgate.frameworks.transformers.language import min_k, token_scores
from tailgate.frameworks.transformers.loading import load_model
from tailgate.frameworks.transformers.tokens import (
    Tokens,
    batches_by_length,
    check_vocabulary,
    model_inputs,
    padded,
)
from tailgate.gate.risk import Family
from tailgate.membership.losses import Floats, Ints

_RECORDS_AT_ONCE = 8192  # texts are sorted by length within this many
_CPU_TOKENS, _ACCELERATOR_TOKENS = 2048, 16384  # in a classifier's batch


def text_task(model: Any) -> str | None:
    """`causal` or `classifier` for a transformers model of that kind, with or without PEFT."""
    inner = under_adapter(unwrapped(model))
    if getattr(inner, "main_input_name", None) != "input_ids":
        return None
    names = [kind.__name__ for kind in type(inner).__mro__]
    if any(name.endswith("ForSequenceClassification") for name in names):
        return "classifier"
    masked = any(name.endswith("ForMaskedLM") for name in names)
    return "causal" if inner.can_generate() and not (masked or inner.config.is_encoder_decoder) else None


class Texts(BatchedSets[Encoded]):
    """Two sets of texts, conversations or token ids."""

    def __init__(self, model: Any, data: Sequence[Any], reading: Reading) -> None:
        super().__init__(model, [Source(own, name, raw=True) for name, own in given_sets(data).items()])
        self.causal = text_task(model) == "causal"
        if self.causal and reading.loss not in (None, "cross_entropy"):
            raise InputError(
                "loss: a causal language model is scored by its mean token loss. Leave `loss` out."
            )
        self._encoder = Encoder(
            unwrapped(model), reading.tokenizer, causal=self.causal, max_length=reading.max_length
        )
        self._loss, self._batch_size = reading.loss, reading.batch_size

    def family(self, model: Any) -> Family | None:
        return language_family(unwrapped(model)) if self.causal else None

    def base_scores(self, base: Any, advance: Advance) -> Scores | None:
        if base is None and self.causal and has_adapter(unwrapped(self.model)):
            with adapter_off(unwrapped(self.model)):
                scores = self.scores(self.model, advance)
            return scores._replace(notes=["The base model is this one with its adapter switched off."])
        if isinstance(base, str | os.PathLike):
            base, other = load_model(base, device=str(placement(self.model)[0]))
            own = self._encoder.known_tokenizer
            if own is not None and not other.get_vocab().items() <= own.get_vocab().items():
                raise InputError(
                    "base: has another tokenizer. Give the model that this one was fine-tuned from."
                )
        return super().base_scores(base, advance)

    def scores(self, model: Any, advance: Advance = lambda records: None, *, attacks: bool = False) -> Scores:
        model = unwrapped(model)
        loss = "squared" if self._loss is None and _is_regressor(model) else self._loss
        predictions = Predictions(loss, placement(model)[0])
        score = partial(token_scores, standardised=attacks, batch_size=self._batch_size, advance=advance)
        parts: list[Any] = []
        counts, cut = [], 0
        with evaluating(model):
            for source in self._sources:
                counts.append(0)
                for chunk in self._read(source):
                    if self.causal:
                        own, standard = score(model, chunk.tokens)
                        parts.append([own.losses, min_k(own.log_probability, own), min_k(standard, own)])
                    else:
                        parts.append(self._classify(model, chunk, predictions, advance) + sum(counts))
                    counts[-1] += len(chunk.tokens)
                    cut += chunk.cut
        note = f"{cut:,} texts were read only as far as {self._encoder.longest:,} tokens."
        notes = [note] if cut else []

        def by_set(values: Floats) -> list[Floats]:
            return np.split(values, counts[:1])

        if not self.causal:
            losses = predictions.losses()[np.argsort(np.concatenate(parts))]
            return Scores(by_set(losses), predictions.kind, {}, notes)
        losses, lowest, standardised = np.hstack(parts)
        found = {"min_k": by_set(lowest), "min_k_plus_plus": by_set(standardised)} if attacks else {}
        return Scores(by_set(losses), "cross_entropy", found, notes)

    def _classify(self, model: Any, chunk: Encoded, predictions: Predictions, advance: Advance) -> Ints:
        """Add a chunk's outputs to `predictions`, and give the order in which its records went."""
        torch = import_extra("torch", extra="transformers")
        device, config = placement(model)[0], model.config.get_text_config()
        check_vocabulary(model, chunk.tokens)
        # A decoder finds a text's last token by the padding id, and without one takes a text at a time.
        pad = getattr(config, "pad_token_id", None)
        most_tokens = 0 if pad is None else _CPU_TOKENS if device.type == "cpu" else _ACCELERATOR_TOKENS
        lengths, order = [len(own.ids) for own in chunk.tokens], []
        if not all(lengths):
            raise InputError("a text has no tokens, so the classifier cannot read it. Leave empty texts out.")
        for batch in batches_by_length(lengths, most_tokens=most_tokens, most_records=self._batch_size):
            texts = [chunk.tokens[index] for index in batch]
            inputs = model_inputs([own.ids for own in texts], device, pad=pad or 0)
            if all(own.types is not None for own in texts):
                inputs["token_type_ids"] = padded([own.types for own in texts]).to(device)
            output = model(**inputs)
            labels = torch.from_numpy(np.stack([chunk.labels[index] for index in batch])).squeeze(1)
            if callable(self._loss):
                whole = labels.ndim == 1 and not _is_regressor(model)
                labels = labels.long() if whole else labels.float()
            predictions.add(output.logits, labels)
            order += batch
            advance(len(batch))
        return np.array(order)

    def _chunks(self, name: str, batches: Iterable[Any], *, eager: bool = False) -> Iterator[Encoded]:
        records: list[Record] = []
        start = 0
        for batch in batches:
            records += self._encoder.records(batch)
            if eager or len(records) >= _RECORDS_AT_ONCE:
                yield self._encoder.encode(records, name, start)
                records, start = [], start + len(records)
        if records:
            yield self._encoder.encode(records, name, start)

    def _survey(self, chunk: Encoded, survey: Survey) -> None:
        survey.empty += [
            len(survey) + i for i, own in enumerate(chunk.tokens) if self.causal and not own.scored[1:].any()
        ]
        parts = [[own.ids for own in chunk.tokens], chunk.labels]
        survey.add(joined([digest(part) for part in parts if part]), partial(_describe, chunk))


def _is_regressor(model: Any) -> bool:
    return bool(getattr(model.config, "problem_type", None) == "regression")


def _describe(chunk: Encoded, rows: Ints) -> Inputs:
    texts: list[Tokens] = [chunk.tokens[row] for row in rows]
    numbers = np.array([[np.count_nonzero(own.scored)] for own in texts], dtype=np.float64)
    if chunk.labels:
        numbers = np.hstack([numbers, [chunk.labels[row] for row in rows]])
    return Inputs(numbers, [own.ids for own in texts], np.empty((len(rows), 0)), (), free_text=True)
