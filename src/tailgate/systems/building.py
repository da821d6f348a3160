"""From the keys of `system:` to the system. Each kind is imported only when it is built."""

from pathlib import Path

from tailgate.systems.base import System
from tailgate.systems.calling import Limits
from tailgate.systems.config import HttpConfig, SystemConfig


def build_system(config: SystemConfig, folder: Path) -> System:
    """Return the live system that `config` describes, without calling it."""
    limits = Limits(**config.limits)
    if config.transformers:
        from tailgate.systems.transformers import Transformers

        return Transformers(config.transformers, folder)
    if config.http:
        from tailgate.systems.http import Http

        return Http(HttpConfig(url=config.http) if isinstance(config.http, str) else config.http, limits)
    if config.openai:
        from tailgate.systems.openai import OpenAI

        return OpenAI(config.openai, limits)
    from tailgate.systems.function import Function

    return Function(config.callable or "", limits, folder)
