"""A report made fit to show: judged as of today, and with no personal data or secret in a path."""

from typing import Any

import msgspec

from tailgate.gate.report import Report
from tailgate.outputs.redaction import Redactor
from tailgate.views.printable import printable


def presentable(report: Report) -> Report:
    """Return the report as any view may show it: as of today, with its name and inputs' paths masked."""
    report = report.as_of_today()
    names = sorted({report.name, *report.inputs}, key=lambda name: (-len(name), name))
    masks: dict[str, str] = {}
    for name, mask in zip(names, Redactor().many([printable(name) for name in names]), strict=True):
        if mask != printable(name):
            masks[name] = f"{mask} ({len(masks) + 1})" if mask in masks.values() else mask

    def masked(value: Any) -> Any:
        if isinstance(value, dict):
            return {masked(key): masked(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [masked(item) for item in value]
        for name, mask in masks.items() if isinstance(value, str) else ():
            value = value.replace(name, mask)
        return value

    return msgspec.convert(masked(msgspec.to_builtins(report)), Report) if masks else report
