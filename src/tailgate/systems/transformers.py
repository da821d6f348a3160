"""A transformers model on this machine as the system under test."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from tailgate.errors import InputError
from tailgate.systems.base import Answers, CallFailed, System
from tailgate.systems.case import Case
from tailgate.systems.templates import prompt_of


class TransformersConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A model or PEFT adapter, by its folder or hub name.

    `chat` says whether text is sent as a user's turn. By default it is when the tokenizer has a chat
    template, except for an input of the form `{"prompt": text}`, which is continued as it stands.
    """

    model: Annotated[str, Meta(min_length=1)]
    prompt: str = "{{input}}"
    chat: bool | None = None
    max_new_tokens: Annotated[int, Meta(ge=1)] = 128
    temperature: Annotated[float, Meta(ge=0, le=100)] = 0.0
    batch_size: Annotated[int, Meta(ge=1)] = 32
    device: str | None = None

    def build(self, *, folder: Path, cases: Sequence[Case]) -> System:
        return TransformersSystem(self, folder, cases)


class TransformersSystem:
    """Continues each case's prompt. The output is the continuation alone."""

    def __init__(self, config: TransformersConfig, folder: Path, cases: Sequence[Case]) -> None:
        from tailgate.frameworks.transformers.generation import prompt_ids
        from tailgate.frameworks.transformers.loading import load_model

        prompts = [prompt_of(case, config.prompt) for case in cases]
        self._config = config
        self._model, self._tokenizer = load_model(config.model, folder=folder, device=config.device)
        if not self._model.can_generate():
            raise InputError(f"{config.model}: is a classifier. Give a model that generates text.")
        self._ids = {}
        for case, prompt in zip(cases, prompts, strict=True):
            if isinstance(prompt, str) and self._is_turn(case):
                prompt = [{"role": "user", "content": prompt}]
            try:
                self._ids[case.id] = prompt_ids(self._tokenizer, prompt)
            except InputError as error:
                raise InputError(f"{config.model}, for the case on line {case.line}: {error}") from None
        self.name = f"transformers: {config.model}"
        self.version = _fingerprint(self._model, (config, self._tokenizer.chat_template))

    def _is_turn(self, case: Case) -> bool:
        if self._config.chat is not None:
            return self._config.chat
        return bool(self._tokenizer.chat_template) and not (
            isinstance(case.input, dict) and list(case.input) == ["prompt"]
        )

    def answers(self, cases: Sequence[Case]) -> Answers:
        from tailgate.frameworks.transformers.generation import check_prompt, generate

        config, usable = self._config, []
        for case in cases:
            try:
                check_prompt(self._model, self._ids[case.id], config.max_new_tokens)
                usable.append(case)
            except InputError as error:
                yield [(case, CallFailed(str(error)))]
        for batch in generate(
            self._model,
            self._tokenizer,
            [self._ids[case.id] for case in usable],
            max_new_tokens=config.max_new_tokens,
            batch_size=config.batch_size,
            temperature=config.temperature,
        ):
            yield [(usable[index], text) for index, text in batch.items()]


def _fingerprint(model: Any, settings: object) -> str:
    """A digest of the settings and of a thousand or so values of each weight, all of which training moves."""
    digest = hashlib.sha256(repr(settings).encode())
    for weight in model.parameters():
        digest.update(
            weight.detach().flatten()[:: 1 + weight.numel() // 1000].float().cpu().numpy().tobytes()
        )
    return digest.hexdigest()
