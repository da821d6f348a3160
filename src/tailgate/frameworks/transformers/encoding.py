"""Text records, in the forms that people train on, as tokens."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tailgate.errors import InputError
from tailgate.frameworks.torch.calls import LABEL_KEYS
from tailgate.frameworks.torch.predictions import IGNORED
from tailgate.frameworks.torch.sources import Rows
from tailgate.frameworks.transformers.loading import load_tokenizer
from tailgate.frameworks.transformers.tokens import (
    LONGEST_TEXT,
    Tokens,
    after_prompt,
    context_length,
    is_turn,
    plain_turn,
    readable,
    rendered,
    tokenize,
)

PLACE = "__place__"  # the key under which a record may say where it was read from

TEXT_KEYS = ("text", "sentence", "content", "sentence1", "premise")
_SECOND_KEYS = ("text_pair", "sentence2", "hypothesis")
_MASK_KEYS = ("completion_mask", "assistant_masks")

_LONGEST_TOKEN = 32  # characters, on average; the rest of a huge text is not worth tokenizing

Record = Mapping[str, Any]


class Encoded(NamedTuple):
    """Some records' tokens, a classifier's labels for them, and how many were `cut` short."""

    tokens: list[Tokens]
    labels: list[Any]
    cut: int


class Encoder:
    """Turns batches into records, and records into tokens, for a causal language model or a classifier."""

    def __init__(self, model: Any, tokenizer: Any, *, causal: bool, max_length: int | None) -> None:
        self._config, self.known_tokenizer, self._causal = model.config, tokenizer, causal
        positions = getattr(model.config.get_text_config(), "max_position_embeddings", None)
        if max_length is not None and not 2 <= max_length <= (positions or max_length):
            raise InputError(f"max_length must be from 2 to the model's context, but it is {max_length}.")
        self._max_length, self._model, self._label_width = max_length, model, 0
        classes = getattr(model.config, "label2id", None) or {}
        self._classes = {str(name).casefold(): index for name, index in classes.items()} | classes

    @property
    def longest(self) -> int:
        """How many tokens of a text are read."""
        return self._max_length or context_length(self._model, self.known_tokenizer)

    @property
    def tokenizer(self) -> Any:
        """The tokenizer that was given; failing that, the one that lies beside the model's weights."""
        if self.known_tokenizer is None:
            try:
                self.known_tokenizer = load_tokenizer(self._config.name_or_path, download=False)
            except InputError:
                raise InputError(
                    "these records are text, so the model's tokenizer is needed: give `tokenizer=`."
                ) from None
        return self.known_tokenizer

    def records(self, batch: Any) -> list[Record]:
        """Each record of a batch, as a dict."""
        if isinstance(batch, Mapping):
            sized = {
                key: part
                for key, part in batch.items()
                if hasattr(part, "__len__") and getattr(part, "ndim", 1) > 0
            }
            columns = [part.cpu().numpy() if hasattr(part, "cpu") else part for part in sized.values()]
            return [dict(zip(sized, row, strict=True)) for row in zip(*columns, strict=True)]
        if isinstance(batch, Rows) or hasattr(batch, "shape") or isinstance(batch[0], str):
            return [self._record(row) for row in batch]
        first = self.records(batch[0]) if isinstance(batch[0], Mapping) else batch[0]
        return [self._record(row) for row in zip(first, *batch[1:], strict=True)]

    def _record(self, row: Any) -> Record:
        if isinstance(row, Mapping):
            return row
        if isinstance(row, str):
            return {"text": row}
        if not (hasattr(row, "__len__") and len(row)):
            return {}
        if hasattr(row, "shape") or isinstance(row[0], int):
            return {"input_ids": row}
        if self._causal and is_turn(row[0]):
            return {"messages": row}
        if self._causal and len(row) == 2 and all(isinstance(part, str) for part in row):
            return {"prompt": row[0], "completion": row[1]}
        middle = "text_pair" if isinstance(row[0], str) else "attention_mask"
        return {
            **self._record(row[0]),
            **dict(zip((middle, "labels")[-len(row) + 1 :], row[1:], strict=False)),
        }

    def encode(self, records: Sequence[Record], name: str, start: int) -> Encoded:
        """`records`, of which the first has the index `start` in the set `name`."""
        tokens: dict[int, Tokens] = {}
        texts: dict[int, tuple[str, str]] = {}
        labels = []
        for index, record in enumerate(records):
            try:
                if "input_ids" in record:
                    tokens[index] = self._from_ids(record)
                elif self._causal and (messages := _messages(record)):
                    tokens[index] = self._from_chat(messages)
                else:
                    texts[index] = self._texts(record)
                if not self._causal:
                    labels.append(self._label(record))
            except InputError as error:
                place = record.get(PLACE, f"{name}, record {start + index}")
                raise InputError(f"{place}: {error}") from None
        if texts:
            tokens.update(zip(texts, self._from_texts(*zip(*texts.values(), strict=True)), strict=True))
        longest = self.longest
        cut = sum(len(own.ids) >= longest + self._causal for own in tokens.values())
        return Encoded([tokens[index].first(longest) for index in range(len(records))], labels, cut)

    def _texts(self, record: Record) -> tuple[str, str]:
        """A prompt and its completion, or a classifier's first and second text."""
        text = _first(record, TEXT_KEYS)
        if not self._causal:
            pair = text, _first(record, _SECOND_KEYS) or ""
        else:
            pair = (
                (record.get("prompt"), record["completion"])
                if text is None and "completion" in record
                else ("", text)
            )
        if not all(isinstance(part, str) for part in pair):
            forms = "`text`, `prompt` with `completion`, `messages`" if self._causal else "`text`"
            raise InputError(f"holds no text. Give strings, or dicts with {forms} or `input_ids`.")
        enough = _LONGEST_TOKEN * (self._max_length or LONGEST_TEXT)
        return readable(pair[0][:enough]), readable(pair[1][:enough])

    def _from_texts(self, first: Sequence[str], second: Sequence[str]) -> list[Tokens]:
        if self._causal:
            return tokenize(self.tokenizer, second, first if any(first) else None)
        pairs = list(second) if any(second) else None
        table = self.tokenizer(list(first), pairs, truncation=True, max_length=self.longest)
        return [self._from_ids(record) for record in self.records(table)]

    def _from_ids(self, record: Record) -> Tokens:
        def row(key: str) -> Any:
            values = _numbers(record[key], np.int64)
            if values is None or (key != "input_ids" and len(values) != len(ids)):
                raise InputError(f"its {key} must be a whole number for each token.")
            return values

        ids = row("input_ids")
        seen = row("attention_mask") > 0 if "attention_mask" in record else self._unpadded(ids, record)
        scored = np.ones(len(ids), dtype=bool)
        if self._causal and "labels" in record:
            labels = row("labels")
            if ((labels != ids) & (labels != IGNORED)).any():
                raise InputError(f"its labels must equal its input_ids, unshifted, or be {IGNORED}.")
            scored = labels != IGNORED
        for key in _MASK_KEYS:
            if key in record:
                scored &= row(key) > 0
        ids, scored, types = (
            ids[seen],
            scored[seen],
            row("token_type_ids")[seen] if "token_type_ids" in record else None,
        )
        scored[:1] = False
        return Tokens(ids, scored, types)

    def _unpadded(self, ids: Any, record: Record) -> Any:
        """With no mask, what comes before any final padding. A classifier that had no mask read it all."""
        pad = getattr(self.known_tokenizer, "pad_token_id", getattr(self._config, "pad_token_id", None))
        if not self._causal or pad is None or ("labels" in record and IGNORED in record["labels"][-1:]):
            return slice(None)
        return slice(np.flatnonzero(ids != pad).max(initial=-1) + 1)

    def _from_chat(self, messages: list[Any]) -> Tokens:
        """A conversation, scored on the assistant's turns."""

        def ids(turns: list[Any], *, asking: bool = False) -> Any:
            text = rendered(self.tokenizer, turns, add_generation_prompt=asking) if turns else ""
            # A chat template writes its own special tokens.
            return self.tokenizer(readable(text), add_special_tokens=False, verbose=False)["input_ids"]

        whole = ids(messages)
        scored = np.zeros(len(whole), dtype=bool)
        for turn, message in enumerate(messages):
            if message["role"] == "assistant":
                through = whole if turn == len(messages) - 1 else ids(messages[: turn + 1])
                begun = after_prompt(whole, ids(messages[:turn], asking=True)).scored
                scored |= begun & ~after_prompt(whole, through).scored
        return Tokens(np.asarray(whole, dtype=np.int64), scored)

    def _label(self, record: Record) -> Any:
        label = _first(record, LABEL_KEYS)
        if isinstance(label, str):
            label = self._classes.get(label, self._classes.get(label.strip().casefold(), label))
        if (values := _numbers(label, np.float64)) is None:
            raise InputError("its label is neither a number nor among the model's `label2id`.")
        if np.isnan(values).any():
            raise InputError("has no label. Give `(texts, labels)`, or dicts with `label`.")
        self._label_width = self._label_width or len(values)
        if len(values) != self._label_width or not len(values):
            raise InputError(
                "its label must be one class, or like every other record's a 0 or 1 for each class."
            )
        return values


def _numbers(value: Any, dtype: Any) -> Any:
    """`value` as a flat array; None when it is not made of numbers."""
    try:
        return np.asarray(value.cpu() if hasattr(value, "cpu") else value, dtype=dtype).reshape(-1)
    except (TypeError, ValueError, OverflowError):
        return None


def _first(record: Record, keys: Sequence[str]) -> Any:
    return next((record[key] for key in keys if key in record), None)


def _messages(record: Record) -> list[Any] | None:
    """The conversation in a record: one list of turns, or a prompt and a completion that are lists."""
    whole = _first(record, ("messages", "conversations"))
    parts = [record[key] for key in ("prompt", "completion") if key in record] if whole is None else [whole]
    if not parts or not all(isinstance(part, list | tuple | np.ndarray) for part in parts):
        return None
    messages = [message for part in parts for message in part]
    if not all(map(is_turn, messages)):
        raise InputError("each message must be a dict with `role` and `content`.")
    return [message if "role" in message else plain_turn(message) for message in messages]
