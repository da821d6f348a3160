"""Conversations: their styles, their text under a chat template, and which tokens the assistant wrote."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from tailgate.errors import InputError
from tailgate.frameworks.transformers.tokens import Tokens, after_prompt, common_start, readable

SHAREGPT_ROLES = {"human": "user", "gpt": "assistant"}

_MARK = "\x1a"  # stands for an answer; no answer starts or ends with it


def is_turn(value: Any) -> bool:
    """Tell whether `value` is a turn: `role` and `content`, or ShareGPT's `from` and `value`."""
    return isinstance(value, Mapping) and ("role" in value or "from" in value)


def plain_turn(turn: Mapping[str, Any]) -> dict[str, Any]:
    """Return a turn of any style as a role and its text."""
    role, content = str(turn.get("role", turn.get("from"))), turn.get("content", turn.get("value"))
    if isinstance(content, list):
        content = "".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return {"role": SHAREGPT_ROLES.get(role, role), "content": content if isinstance(content, str) else ""}


def rendered(tokenizer: Any, turns: list[dict[str, Any]], **options: Any) -> str:
    """Return a conversation as the tokenizer's chat template writes it."""
    if not tokenizer.chat_template:
        raise InputError(
            "the tokenizer has no chat template, so it cannot read a conversation. "
            "Save it with the template that the model was trained with."
        )
    try:
        return str(tokenizer.apply_chat_template(turns, tokenize=False, **options))
    except Exception as error:  # a template can raise anything, and its message can quote the conversation
        failure = type(error).__name__
    raise InputError(
        f"the chat template refused the conversation ({failure}). "
        "Give turns with a `role` and `content`, in an order that the model accepts."
    )


def conversation_parts(record: Mapping[str, Any]) -> list[list[Any]]:
    """Return a record's conversation, or its prompt's and its completion's turns; [] if it holds none."""
    whole = [record[key] for key in ("messages", "conversations") if record.get(key) is not None]
    parts = whole[:1] or [record[key] for key in ("prompt", "completion") if key in record]
    if not all(isinstance(part, list | tuple | np.ndarray) for part in parts):
        return []
    if not all(is_turn(turn) for part in parts for turn in part):
        raise InputError("each message must be a dict with `role` and `content`.")
    return [[turn if "role" in turn else plain_turn(turn) for turn in part] for part in parts]


def conversation_tokens(tokenizer: Any, parts: list[list[Any]], record: Mapping[str, Any]) -> Tokens:
    """Return a conversation, scored on its completion or else on every turn of the assistant's.

    A turn's tokens are those that change when it is replaced by a mark, and the token that closes it.
    Rendering the conversation only as far as that turn would not do: many templates treat the last apart.
    """
    try:
        tools = json.loads(tools) if isinstance(tools := record.get("tools"), str) and tools else tools
        options = {"tools": None if tools is None else list(tools) or None}
        options |= record.get("chat_template_kwargs") or {}
    except (TypeError, ValueError):
        raise InputError("its `tools` must be a list, and its `chat_template_kwargs` a dict.") from None

    def ids(turns: list[Any], **more: bool) -> Any:
        text = readable(rendered(tokenizer, turns, **options | more))
        return np.array(tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"], dtype=np.int64)

    turns = [turn for part in parts for turn in part]
    whole = ids(turns)
    if len(parts) == 2 and parts[0]:
        return after_prompt(whole, ids(parts[0], add_generation_prompt=True))
    scored = np.zeros(len(whole), dtype=bool)
    for place in (place for place, turn in enumerate(turns) if turn["role"] == "assistant"):
        mark = [{"type": "text", "text": _MARK}] if isinstance(turns[place].get("content"), list) else _MARK
        try:
            other = ids([*turns[:place], {"role": "assistant", "content": mark}, *turns[place + 1 :]])
        except InputError:  # the template insists on the turn's tool call
            return after_prompt(whole)
        start = max(1, common_start(whole, other))
        scored[start : len(whole) + 1 - common_start(whole[start:][::-1], other[start:][::-1])] = True
    return Tokens(whole, scored)
