"""Any OpenAI-compatible server as the system under test."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import openai

from tailgate.errors import InputError
from tailgate.systems import web
from tailgate.systems.base import Answers, CallFailed
from tailgate.systems.calling import Limits, call_each, timed_out
from tailgate.systems.case import Case
from tailgate.systems.config import OpenAIConfig
from tailgate.systems.templates import prompt_of


class OpenAI:
    """Asks for a chat or text completion for each case. All that the model says is its output."""

    def __init__(self, config: OpenAIConfig, limits: Limits, cases: Sequence[Case]) -> None:
        self._config, self._limits = config, limits
        self._url, self._model = web.expand(config.base_url), web.expand(config.model)
        # Given no key, the client would send OPENAI_API_KEY to whichever server this is.
        named = config.api_key_env
        self._key = web.from_environment(named) if named else web.expand(config.api_key or "none")
        self._headers = web.expand_headers(config.headers)
        self.name = f"openai {self._model} at {web.host_of(self._url)}"
        self.version = self._url.partition("?")[0].rpartition("@")[2]
        for case in cases:
            self._request(case)

    def answers(self, cases: Sequence[Case]) -> Answers:
        client = openai.OpenAI(
            base_url=self._url,
            api_key=self._key,
            default_headers=self._headers,
            timeout=self._limits.timeout,
            max_retries=0,
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )
        # The body is read as it came, since servers add keys that the client's types do not have.
        api = client.chat.completions if self._config.api == "chat" else client.completions
        with web.quiet_clients(), client:
            yield from call_each(partial(self._call, api.with_streaming_response), cases, self._limits)

    def _request(self, case: Case) -> dict[str, Any]:
        prompt = prompt_of(case, self._config.prompt)
        if self._config.api == "completions":
            if not isinstance(prompt, str):
                raise InputError(f"the case on line {case.line} holds messages, which need `api: chat`.")
            return {"prompt": prompt}
        messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
        if self._config.system_prompt:
            messages = [{"role": "system", "content": self._config.system_prompt}, *messages]
        return {"messages": messages}

    def _call(self, api: Any, case: Case) -> object:
        request, parameters = self._request(case), self._config.request_parameters
        try:
            with api.create(model=self._model, extra_body=parameters, **request) as response:
                answer = web.read_json(response.iter_bytes())
        except openai.APITimeoutError:
            raise timed_out(self._limits) from None
        except openai.APIStatusError as error:
            raise web.status_failure(error.status_code, error.response.headers) from None
        except CallFailed:
            raise
        except Exception as error:  # while the body is read, the client lets its transport's errors through
            raise web.connection_failure(error.__cause__ or error) from None
        choices = answer.get("choices") if isinstance(answer, dict) else None
        if not (choices and isinstance(choices, list)):
            raise CallFailed("The response has no choices.")
        outputs = [_said(choice) for choice in choices]
        return outputs[0] if len(outputs) == 1 else outputs


def _said(choice: Any) -> object:
    """A choice's text or, when it holds more (a refusal, tool calls, reasoning), its whole message."""
    match choice:
        case {"message": dict(message)}:
            said = {key: value for key, value in message.items() if key != "role" and value not in (None, [])}
        case {"text": str(text)}:
            said = {"content": text}
        case _:
            said = {}
    if not said:
        raise CallFailed("The response has null content, and nothing else in its place.")
    return said["content"] if list(said) == ["content"] else said
