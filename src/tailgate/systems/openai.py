"""Any OpenAI-compatible server as the system under test.

Not through OpenAI's client, which sends the OPENAI_* variables to any server and breaks Azure's addresses.
"""

import os
import re
from typing import Any

from tailgate.errors import InputError
from tailgate.outputs.credentials import named, of_server
from tailgate.systems.base import Request
from tailgate.systems.calling import CallFailed, Limits
from tailgate.systems.config import OpenAIConfig
from tailgate.systems.streams import Event, interleaved, merged
from tailgate.systems.templates import fill, fill_text, messages_of, prompt_of
from tailgate.systems.web import Server, expand, from_environment

COMPLETION_TOKENS = 512  # servers stop a completion at 16 unless they are told otherwise

_ENVELOPE = frozenset(
    {"id", "object", "created", "model", "choices", "usage", "system_fingerprint", "service_tier", "role"}
    | {"timings", "obfuscation", "prompt", "prompt_token_ids", "prompt_logprobs", "prompt_filter_results"}
)
_OF_A_CHOICE = re.compile(r"message|delta|text|logprobs|token_ids|matched_stop|\w+_reason|content_filter_\w+")


class OpenAI(Server):
    """Asks for a chat or text completion. All that the model says is its output."""

    knows_users = marks_every_end = True

    def __init__(self, config: OpenAIConfig, limits: Limits) -> None:
        key = from_environment(config.api_key_env) if config.api_key_env else expand(config.api_key or "")
        headers = {name: expand(value) for name, value in config.headers.items()}
        if key and "authorization" not in map(str.lower, headers):
            headers["authorization"] = f"Bearer {key}"
        base, mark, query = expand(config.base_url).partition("?")
        path = "/chat/completions" if config.api == "chat" else "/completions"
        super().__init__(base.rstrip("/") + path + mark + query, headers, config.request_parameters, limits)
        self._config, self._model = config, expand(config.model)
        self.refusal_statuses = config.refusal_statuses
        self.instructions = f"{config.system_prompt}\n{config.prompt}\n{config.request_parameters}"
        self.credentials = named([("key", key)]) + of_server(config.base_url, config.headers, os.environ)
        self.name = f"openai {self._model} at {self.host}"

    def body(self, request: Request) -> Any:
        config, user = self._config, request.turns[-1].user
        body: dict[str, Any] = {"model": self._model} | ({} if user is None else {"user": user})
        if config.api == "chat":
            body["messages"] = messages_of(request, config.prompt)
            if system := fill_text(config.system_prompt or "", request):
                body["messages"].insert(0, {"role": "system", "content": system})
        else:
            body |= {"prompt": prompt_of(request, config.prompt), "max_tokens": COMPLETION_TOKENS}
            if len(request.turns) > 1 or not isinstance(body["prompt"], str):
                raise InputError("holds messages or several turns, which need `api: chat`.")
        return body | fill(config.request_parameters, request)

    def output(self, response: Any) -> object:
        choices = response.get("choices") if isinstance(response, dict) else None
        if not (choices and isinstance(choices, list)):
            raise CallFailed("The response has no choices.")
        outputs = [_said(choice) for choice in choices]
        said = (outputs[0] if len(outputs) == 1 else {"choices": outputs}) | _without_envelope(response)
        return said["content"] if list(said) == ["content"] else said

    def streamed_output(self, events: list[Event]) -> object:
        chunks = [event.data for event in events if isinstance(event.data, dict)]
        output, apart = self.output(merged(chunks)), [one.get("choices") for one in interleaved(chunks)]
        return {"output": output, "beside": apart} if apart else output


def _said(choice: Any) -> dict[str, Any]:
    """Return a choice's text, with its refusal, tool calls, reasoning and what a server adds beside it."""
    match choice:
        case {"message": dict(message)} | {"delta": dict(message)} if said := _without_envelope(message):
            pass
        case {"text": str(text)}:
            said = {"content": text}
        case _:
            raise CallFailed("The response has null content, and nothing else in its place.")
    added = [
        v for k, v in choice.items() if isinstance(v, str | list | dict) and not _OF_A_CHOICE.fullmatch(k)
    ]
    return said | {"context": [said.get("context"), *added]} if added else said


def _without_envelope(record: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in record.items() if key not in _ENVELOPE and value not in (None, [])}
