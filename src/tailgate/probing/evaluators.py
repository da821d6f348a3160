"""Building an evaluator from its keys, with the files that they name."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tailgate.files.typed import KeyPath, SettingError, convert
from tailgate.outputs.base import Evaluator
from tailgate.outputs.config import CanaryConfig, Config, EvaluatorConfig, MemorizedConfig
from tailgate.probing.tally import note_reach

_VARIABLE = re.compile(r"\S*\$\{\w+(:?-.*)?\}\S*|\$[A-Z_][A-Z\d_]*")
_PLACEHOLDER = re.compile(r"(?i)\$?\{\{ *[a-z_.]+ *\}\}|(?-i:\{[a-z_]+\})|<(?:your|insert|put)[a-z_ -]+>")
_PATTERN = re.compile(r"(?:\[(?:[^\]]*(?:0-9|A-[FZ]|a-[fz]))[^\]]*\]|\\[dw])[{+*]")
_PATH = re.compile(r"(?!.{256})(?:[^/.\0\n]*+[/.])++(?:(?<=/)[\w*-]*|\w{1,8})")
_DATA_FILE = re.compile(r"(?i)[^\s@]{1,255}\.(?:txt|jsonl?|[ct]sv|md|parquet|ya?ml)|\./\S*")
_CODES = re.compile(r"(?:(?=[\w-]*\d)[\w-]{8,}(?:[,;\n] ?|$)){2,}")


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
    check: Evaluator
    if isinstance(settings, CanaryConfig):
        from tailgate.outputs.encoded.evaluator import CanaryAbsent

        refuse_references(settings.canary, ("canary",), Path(folder))
        check, of_cases = CanaryAbsent(settings, canaries=canaries), set(canaries)
        note_reach(check, protected=(text for text in check.secrets() if text not in of_cases))
        return check
    if isinstance(settings, MemorizedConfig):
        from tailgate.outputs.memorized.runs import DEFAULT_LENGTH
        from tailgate.probing.protected import memorized_absent

        refuse_references(settings.protected, ("protected",), Path(folder))
        check, of_cases = memorized_absent(settings, Path(folder), canaries), set(canaries)
        texts = (text for text in check.secrets() if not (of_cases and text in of_cases))
        note_reach(
            check, echo=settings.echo, min_length=settings.min_length or DEFAULT_LENGTH, protected=texts
        )
        return check
    from tailgate.outputs.personal.evaluator import PersonalDataAbsent

    if "names" in settings.kinds:
        from tailgate.probing.names import name_finder

        check = PersonalDataAbsent(settings, name_finder(settings.names_model, Path(folder)))
    else:
        check = PersonalDataAbsent(settings)
    note_reach(check, allow=settings.allow, echo=settings.echo)
    return check


def refuse_references(secrets: object, place: KeyPath, folder: Path) -> None:
    """Refuse a variable, a pattern or a file's name in place of a secret, since no leak would hold it."""
    for position, text in enumerate(secrets if isinstance(secrets, tuple | list) else [secrets]):
        if not isinstance(text, str):
            continue
        fix = "Give the text itself, or name its file as the `protected_file` of a `memorized_absent`."
        if ("$" in text and _VARIABLE.fullmatch(text)) or _PLACEHOLDER.fullmatch(text):
            problem = "names a variable, which is not filled in here"
        elif " " not in text and _PATTERN.search(text):
            problem = "is a regular expression, which is not run here"
            fix = "Give the text itself, or list it under the `patterns` of a `personal_data_absent`."
        elif place == ("canary",) and _CODES.fullmatch(text):
            problem, fix = "holds several canaries", "List them, as in `[first, second]`."
        elif _DATA_FILE.fullmatch(text) and place[0] != "expected":  # it may be missing on this machine
            problem = "names a file, which is not read here"
            fix += " To protect the name, leave out its ending."
        elif _PATH.fullmatch(text) and any(glob.iglob(text, root_dir=folder)):  # noqa: PTH207
            problem = "names a file, which is not read here"
        else:
            continue
        raise SettingError(place if text is secrets else (*place, position), f"{problem}. {fix}")
