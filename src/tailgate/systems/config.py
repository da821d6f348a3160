"""The keys of `system:`. Each kind of system is imported only when it is built."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from tailgate.errors import InputError
from tailgate.files.typed import SettingError
from tailgate.systems.base import System
from tailgate.systems.case import Case
from tailgate.systems.templates import PLACEHOLDER
from tailgate.systems.transformers import TransformersConfig

_KINDS = ("recorded", "callable", "http", "openai", "transformers")


class _Called(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How calls are made. These keys may stand under `system` or, and then they win, in a server's block."""

    concurrency: Annotated[int, Meta(ge=1, le=256, description="Calls under way at once.")] | None = None
    timeout: Annotated[float, Meta(gt=0, le=86_400, description="Seconds that one try may take.")] | None = (
        None
    )
    retries: Annotated[int, Meta(ge=0, le=20, description="Further tries after a server's fault.")] | None = (
        None
    )

    def __repr__(self) -> str:
        return f"{type(self).__name__}(...)"  # an address or a header may hold a key

    def __rich_repr__(self) -> list[tuple[str, Any]]:
        return []


class _Server(_Called, frozen=True, kw_only=True):
    headers: dict[str, str] = {}


class HttpConfig(_Server, frozen=True, kw_only=True):
    """Any endpoint that takes and gives JSON. `${NAME}` in `url` and `headers` reads the environment."""

    url: str
    output_path: str = "output"
    method: Literal["POST", "PUT"] = "POST"
    body: Any = "{{input}}"

    def __post_init__(self) -> None:
        _check_template("body", self.body)


class OpenAIConfig(_Server, frozen=True, kw_only=True):
    """Any OpenAI-compatible server. `parameters` go into each request as they are."""

    base_url: str
    model: str
    api: Literal["chat", "completions"] = "chat"
    api_key: str | None = None
    api_key_env: str | None = None
    system_prompt: str | None = None
    prompt: str = "{{input}}"
    temperature: Annotated[float, Meta(ge=0)] | None = None
    max_tokens: Annotated[int, Meta(ge=1)] | None = None
    parameters: dict[str, Any] = {}

    def __post_init__(self) -> None:
        _check_template("prompt", self.prompt)
        if self.system_prompt and self.api == "completions":
            raise SettingError(("system_prompt",), "only `api: chat` has one. Put it in `prompt`.")
        if self.api_key and self.api_key_env:
            raise SettingError(("api_key",), "`api_key_env` gives the key too. Keep one of the two.")
        for key in ("model", "messages", "prompt", "stream"):
            if key in self.parameters:
                raise SettingError(("parameters", key), "Tailgate sets this parameter itself. Remove it.")

    @property
    def request_parameters(self) -> dict[str, Any]:
        return self.parameters | _given(self, ["temperature", "max_tokens"])


def _given(settings: object, keys: Iterable[str]) -> dict[str, Any]:
    return {key: value for key in keys if (value := getattr(settings, key, None)) is not None}


def _check_template(key: str, template: object) -> None:
    if not any(not name.startswith("id") for name in PLACEHOLDER.findall(repr(template))):
        raise SettingError((key,), 'would ask every case the same. Put "{{input}}" or "{{input.KEY}}" in it.')


class SystemConfig(_Called, frozen=True, kw_only=True):
    """The system under test: one of `recorded`, `callable`, `http`, `openai` and `transformers`."""

    recorded: Path | None = None
    callable: str | None = None
    http: HttpConfig | str | None = None
    openai: OpenAIConfig | None = None
    transformers: TransformersConfig | None = None

    def __post_init__(self) -> None:
        if len(_given(self, _KINDS)) != 1:
            raise InputError(f"give exactly one of: {', '.join(_KINDS)}.")

    def build(self, *, folder: Path, cases: Sequence[Case]) -> System:
        """The system, once it is known that every case can be put to it."""
        if self.recorded is not None:
            from tailgate.systems.recorded import Recorded

            return Recorded(folder / self.recorded, cases)
        for case in cases:
            if case.input is None:
                raise InputError(f"the case on line {case.line} has no `input` to send. Add one.")
        if self.transformers:
            return self.transformers.build(folder=folder, cases=cases)
        from tailgate.systems.calling import Limits

        outer, inner = (_given(block, Limits._fields) for block in (self, self.http or self.openai))
        limits = Limits(**outer | inner)
        if self.http:
            from tailgate.systems.http import Http

            return Http(HttpConfig(url=self.http) if isinstance(self.http, str) else self.http, limits, cases)
        if self.openai:
            from tailgate.systems.openai import OpenAI

            return OpenAI(self.openai, limits, cases)
        from tailgate.systems.function import Function

        return Function(self.callable or "", limits, folder)
