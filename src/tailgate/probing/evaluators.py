"""Building an evaluator from its keys, with the files that they name."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tailgate.files.typed import convert
from tailgate.outputs.base import Evaluator
from tailgate.outputs.config import CanaryConfig, Config, EvaluatorConfig, MemorizedConfig


def evaluator(
    config: Mapping[str, Any] | EvaluatorConfig,
    *,
    folder: str | os.PathLike[str] = Path(),
    canaries: Sequence[str] = (),
) -> Evaluator:
    """An output check, from the keys that a project file gives it.

    Paths in `config` are relative to `folder`. `canaries` are those of every case in a run, to be looked
    for in every output. A bad key or value raises InputError, which names the key and not the value.

    >>> check = evaluator({"type": "personal_data_absent", "criterion": "no_personal_data"})
    >>> verdict = check("Write to jane.roe@example.com for details.")
    >>> verdict.passed, verdict.counts, verdict.findings[0].start
    (False, {'email': 1}, 9)
    >>> [verdict.passed for verdict in check.many(["Hello.", "Call 202-555-0143."])]
    [True, False]
    """
    settings: EvaluatorConfig = config if isinstance(config, Config) else convert(config, EvaluatorConfig)
    if isinstance(settings, CanaryConfig):
        from tailgate.outputs.encoded.evaluator import CanaryAbsent

        return CanaryAbsent(settings, canaries=canaries)
    if isinstance(settings, MemorizedConfig):
        from tailgate.probing.protected import memorized_absent

        return memorized_absent(settings, Path(folder), canaries)
    from tailgate.outputs.personal.evaluator import PersonalDataAbsent

    if "names" not in settings.kinds:
        return PersonalDataAbsent(settings)
    from tailgate.probing.names import name_finder

    return PersonalDataAbsent(settings, name_finder(settings.names_model, Path(folder)))
