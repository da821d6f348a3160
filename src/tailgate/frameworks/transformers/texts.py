"""Members and non-members of a transformers model that reads text."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tailgate.errors import InputError
from tailgate.frameworks.lookups import Lookup
from tailgate.frameworks.protocol import (
    Advance,
    CannotRetrain,
    Description,
    Pool,
    Reading,
    Retraining,
    Scores,
    given_sets,
)
from tailgate.frameworks.survey import Inputs, Survey, digest, joined
from tailgate.frameworks.torch.batched import BatchedSets
from tailgate.frameworks.torch.modules import language_family
from tailgate.frameworks.torch.sources import Source
from tailgate.frameworks.torch.state import evaluating, under_adapter, unwrapped
from tailgate.frameworks.torch.weights.spare import idle_adapter
from tailgate.frameworks.transformers.classifiers import class_losses, has_classes
from tailgate.frameworks.transformers.encoding import Encoded, Encoder, text_task
from tailgate.frameworks.transformers.folders import (
    ORIGINS,
    file_of_records,
    loaded_tokenizer,
    untested_weights,
)
from tailgate.frameworks.transformers.language import token_scores
from tailgate.frameworks.transformers.loading import load_base, load_tokenizer, locate
from tailgate.frameworks.transformers.records import Record, is_packed, records_of, unpacked
from tailgate.frameworks.transformers.retraining.recipe import Recipe, Settings, recipe_of
from tailgate.frameworks.transformers.retraining.references import ByFunction, ByRecipe
from tailgate.frameworks.transformers.tokens import Tokens
from tailgate.frameworks.transformers.traces import (
    base_seems_trained,
    moved_embeddings,
    moved_outputs,
    stored_tokens,
)
from tailgate.frameworks.transformers.weights import (
    active_adapters,
    adapter_configs,
    check_adapter_on,
    model_digests,
    without_adapter,
)
from tailgate.gate.risk import Family
from tailgate.membership.losses import Floats, Ints, signals_from_losses
from tailgate.membership.tokens.attacks import lowest_mean
from tailgate.membership.tokens.scores import TokenScores

_RECORDS_AT_ONCE = 8192  # texts are sorted by length within this many
_LOOKED_FOR = 100  # members, in the files beside the weights

_BOTH_WAYS = (
    "It is not known which tokens were trained on, so records were scored twice: on their completions or "
    "the assistant's turns, and on every token, users' turns included. The worse of the two counts."
)
_TRAINED_BASE = (
    "The model that this training started from may have met the members already, which would hide what "
    "it learnt. Give as `base` the model from before any training on them, with a `train=` for every stage. "
    "If this base never met them, name it as `base`."
)
_NO_BASE = "The model that training started from cannot be found. Give its folder or hub name as `base`."


class Texts(BatchedSets[Encoded]):
    """Sets of texts, conversations or token ids."""

    def __init__(self, model: Any, data: Sequence[Any], reading: Reading) -> None:
        check_adapter_on(model)
        self._task = text_task(model)
        self._generative = self._task != "classifier"
        if self._generative and reading.loss not in (None, "cross_entropy"):
            raise InputError("loss: a language model is scored by its mean token loss. Leave `loss` out.")
        super().__init__(model, [self._source(own, name) for name, own in given_sets(data).items()])
        self._module, self._reading = unwrapped(model), reading
        tokenizer = loaded_tokenizer(self._module) if reading.tokenizer is None else reading.tokenizer
        self._encoder = Encoder(self._module, tokenizer, reading.max_length)
        self._base: Any = None
        self._encoded: dict[Source, Encoded] = {}

    def family(self, model: Any) -> Family | None:
        return language_family(unwrapped(model)) if self._generative else None

    def scores(self, model: Any, advance: Advance = lambda records: None, *, attacks: bool = False) -> Scores:
        sides = self._sides()
        scores = self._scores(unwrapped(model), [own.tokens for own in sides], advance, attacks)
        cut = sum(own.cut for own in sides)
        note = f"{cut:,} texts were read only as far as {self._encoder.longest:,} tokens."
        return scores._replace(notes=[*([note] if cut else []), *scores.notes])

    def base_scores(self, base: Any, advance: Advance) -> Scores | None:
        if isinstance(base, str | os.PathLike):
            self._base, whole = load_base(base, self._module)
            own, other = self._encoder.known_tokenizer, load_tokenizer(locate(base))
            if own is not None and not other.get_vocab().items() <= own.get_vocab().items():
                raise InputError(
                    "base: has another tokenizer. Give the model that this one was fine-tuned from."
                )
            return super().base_scores(self._base, advance) if whole else None
        if base is not None or not self._generative or not self._names_base():
            self._base = base if isinstance(base, torch.nn.Module) else None
            return super().base_scores(base, advance)
        found, note = self._found_base
        return None if found is None else self.scores(found, advance)._replace(notes=[note])

    def retraining(self, pool: Pool, train: Any) -> Retraining | None:
        recipe = None if callable(train) else self._recipe(train, len(pool.rows[0]))
        if recipe is None and train is None:
            return None
        sides = zip(self._sides(), pool.rows, strict=False)
        records = [side.tokens[row] for side, rows in sides for row in rows]

        def signals(model: Any, some: Sequence[Tokens]) -> Floats:
            scores = self._scores(unwrapped(model), [[own._replace(doubt=None) for own in some]])
            return signals_from_losses(scores.losses[0], scores.kind)

        def fit(indices: Ints, seed: int) -> Any:
            rows, member = np.concatenate(pool.rows)[indices], indices < len(pool.rows[0])
            return train(self.records([rows[member], rows[~member]][: len(pool.rows)]), seed)

        if recipe is None:
            if None in self.sizes:
                raise CannotRetrain("A stream cannot be halved for `train`. Give the records as a list.")
            return ByFunction(fit, self._module, records, pool.scored, signals, self._encoder.known_tokenizer)
        if (base := self._found_base[0] if self._base is None else unwrapped(self._base)) is None:
            raise CannotRetrain(_NO_BASE)
        return ByRecipe(recipe, base, self._module, records, pool.scored, signals)

    def describe(self, people: Ints | None = None) -> Description:
        recipe, lora = {"model": type(under_adapter(self._module)).__name__}, False
        remedy = (
            "Lower `num_train_epochs` or `learning_rate`, train a LoRA adapter of low rank, or use DP-SGD."
        )
        for config in adapter_configs(self._module):
            recipe["adapter"] = type(config).__name__.removesuffix("Config")
            for key in ("r", "lora_alpha", "lora_dropout", "target_modules", "modules_to_save"):
                if isinstance(value := getattr(config, key, None), set | list):
                    value = ", ".join(sorted({name.rpartition(".")[2] for name in value}))
                recipe |= {key: str(value)} if value else {}
            # An adapter that also trains whole layers can hold as much as a full fine-tune.
            lora = self._generative and recipe["adapter"] == "Lora" and not config.modules_to_save
            if "r" in recipe:
                remedy = (
                    f"Lower `num_train_epochs`, `learning_rate` or the adapter's `r` (now {config.r}), limit "
                    "`target_modules` to the attention inputs, or use DP-SGD."
                )
        sides = [own.tokens for own in self._sides()]
        lookups, untested = self._in_files(sides, people) if self._reading.weights_released else ([], None)
        return Description(
            [*model_digests(self._module, self._encoder.known_tokenizer)][-1],
            recipe,
            remedy,
            "lora" if lora else None,
            stored_values=lookups,
            doubt=_TRAINED_BASE if self._found_a_trained_base(sides[0]) else untested,
        )

    def classes(self) -> Sequence[Any] | None:
        if self._generative:
            return None
        labels = [np.array([own.label for own in side.tokens]) for side in self._sides()]
        if has_classes(self._module, self._sides()[0].tokens[0]):
            return [own[:, 0].astype(np.int64) for own in labels]
        are_tags = labels[0].shape[1] > 1 and self._module.config.problem_type != "regression"
        return [(own > 0.5).astype(np.int8) for own in labels] if are_tags else labels

    def _in_files(self, sides: list[list[Tokens]], people: Ints | None) -> tuple[list[Lookup], str | None]:
        """Return what the released files show of the members, and what in them could not be tested."""
        tokenizer, untested = self._encoder.known_tokenizer, untested_weights(self._module)
        untested = untested or idle_adapter(
            self._module, lambda name, _: name in active_adapters(self._module)
        )
        found = stored_tokens(tokenizer, sides, people) if hasattr(tokenizer, "added_tokens_decoder") else []
        if self._module in ORIGINS and tokenizer is not None:
            some = sides[0][:: 1 + len(sides[0]) // _LOOKED_FOR]
            untested = untested or file_of_records(self._module, [tokenizer.decode(own.ids) for own in some])
        base = self._found_base[0] if self._base is None and self._names_base() else self._base
        if hasattr(base, "get_input_embeddings"):
            found += moved_embeddings(self._module, base, sides[0], people)
            if self._generative:
                outputs, unmeasured = moved_outputs(self._module, base, sides, people)
                found, untested = found + outputs, untested or unmeasured
        return found, untested

    def _sides(self) -> list[Encoded]:
        """Return each set's tokens. They are read once, so every model meets the same ones."""
        with self.undisturbed():
            for source in (own for own in self._sources if own not in self._encoded):
                chunks = list(self._read(source))
                tokens = [own for chunk in chunks for own in chunk.tokens]
                self._encoded[source] = Encoded(tokens, sum(chunk.cut for chunk in chunks))
        return [self._encoded[source] for source in self._sources]

    def _recipe(self, train: Any, members: int) -> Recipe | None:
        return None if train is None else recipe_of(Settings.of(train), members)

    def _names_base(self) -> bool:
        """Tell whether the model is known to have been fine-tuned from the one that it names."""
        return bool(adapter_configs(self._module))

    def _found_a_trained_base(self, members: list[Tokens]) -> bool:
        """Tell whether a base that the user did not name is a local model that seems to know the members."""
        base = self._found_base[0] if self._generative and self._base is None and self._names_base() else None
        if base is None or not (
            base.config.name_or_path and (folder := Path(base.config.name_or_path)).is_dir()
        ):
            return False
        # A `Trainer` saved it, and its losses need not show on which records.
        return (folder / "training_args.bin").exists() or base_seems_trained(self._module, base, members)

    @cached_property
    def _found_base(self) -> tuple[Any, str]:
        """The model from before training, or None, and a sentence that says where it came from."""
        if (base := without_adapter(self._module)) is not None:
            return base, "The base model is this one with its adapter switched off."
        config, adapters = self._module.config, adapter_configs(self._module)
        revision = getattr(config, "_commit_hash", None) or (adapters[0].revision if adapters else None)
        if config.name_or_path:
            with suppress(InputError):
                base, _ = load_base(
                    config.name_or_path, self._module, revision=revision, local_files_only=True
                )
        # The name may be that of the folder which the trained model was saved to, or loaded from.
        if base is None or (
            not adapters and all(map(torch.equal, base.parameters(), self._module.parameters()))
        ):
            return None, ""
        return base, "The base model was loaded again from where this one first came."

    def _scores(
        self,
        model: Any,
        sides: Sequence[list[Tokens]],
        advance: Advance = lambda records: None,
        attacks: bool = False,
    ) -> Scores:
        records, size = [own for side in sides for own in side], self._reading.batch_size
        rows = np.split(np.arange(len(records)), np.cumsum([*map(len, sides)])[:-1])
        with evaluating(model):
            if not self._generative:
                losses, kind = class_losses(model, records, self._reading.loss, size, advance)
                return Scores([losses[own] for own in rows], kind, {}, [])
            widest = [own.whole() if own.doubt else own for own in records]
            found, standard = token_scores(
                model, widest, standardised=attacks, batch_size=size, advance=advance
            )

        def by_set(tokens: TokenScores, standard: Floats) -> Scores:
            values = {"min_k": tokens.log_probability, "min_k_plus_plus": standard} if attacks else {}
            lowest = {
                name: np.split(lowest_mean(tokens, own), [len(rows[0])])[: len(rows)]
                for name, own in values.items()
            }
            parts = [tokens.select(own) for own in rows]
            return Scores([own.losses for own in parts], "cross_entropy", lowest, [], parts)

        if not any(own.doubt for own in records):
            return by_set(found, standard)
        masks = [
            own.scored[1:] if own.doubt else np.ones(length, bool)
            for own, length in zip(records, found.lengths, strict=True)
        ]
        kept = np.concatenate(masks)
        answers = TokenScores(
            found.sums(kept).astype(np.int64), found.log_probability[kept], np.asarray(found.likeliest)[kept]
        )
        return by_set(answers, standard[kept])._replace(
            notes=[_BOTH_WAYS], alternative=by_set(found, standard)
        )

    def _source(self, data: Any, name: str) -> Source:
        """Return a set's source. Packed rows are taken apart at once, so that each text has its own index."""
        source, rows = Source(data, name, raw=True), partial(records_of, generative=self._generative)
        if self._task != "causal" or not any(map(is_packed, rows(next(source.start(), {})))):
            return source
        self.reordered = True
        return Source(
            [text for batch in source for row in rows(batch) for text in unpacked(row)], name, raw=True
        )

    def _chunks(self, name: str, batches: Iterable[Any], *, eager: bool = False) -> Iterator[Encoded]:
        records: list[Record] = []
        start = 0
        for batch in batches:
            records += records_of(batch, generative=self._generative)
            if eager or len(records) >= _RECORDS_AT_ONCE:
                yield self._encoder.encode(records, name, start)
                records, start = [], start + len(records)
        if records:
            yield self._encoder.encode(records, name, start)

    def _survey(self, chunk: Encoded, survey: Survey) -> None:
        texts = chunk.tokens
        survey.empty += [
            len(survey) + i for i, own in enumerate(texts) if self._generative and not own.scored.any()
        ]
        parts = zip(*((own.ids, own.source, own.label) for own in texts), strict=True)
        survey.add(joined([digest(part) for part in parts if part[0] is not None]), partial(_describe, texts))


def _describe(texts: list[Tokens], rows: Ints) -> Inputs:
    some = [texts[row] for row in rows]
    numbers = [[np.count_nonzero(own.scored), *(() if own.label is None else own.label)] for own in some]
    words = [own.ids if own.source is None else np.append(own.source, own.ids) for own in some]
    return Inputs(np.array(numbers, dtype=np.float64), words, np.empty((len(rows), 0)), (), free_text=True)
