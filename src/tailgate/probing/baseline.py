"""The baseline file: known findings that are accepted, by case and kind, until a day."""

import datetime
from collections import Counter
from pathlib import Path

from msgspec.structs import replace

from tailgate.errors import InputError
from tailgate.files.typed import SettingError, convert
from tailgate.files.yaml_file import read_yaml
from tailgate.gate.checks import Accepted
from tailgate.outputs.verdict import Verdict


class Baseline:
    """Entries with a `case`, `kind`, `count`, `reason` and `until`. With no file, it accepts nothing."""

    def __init__(self, path: Path | None = None) -> None:
        entries = _read(path) if path else []
        today = datetime.date.today()
        self._entries = {(str(e.case), e.kind.casefold()): e for e in entries if today <= e.until}
        ended = sum(entry.until < today for entry in entries)
        self.notes = [f"{ended:,} of the baseline's entries have ended, and accept nothing."] if ended else []

    def remaining(self, verdict: Verdict, used: Counter[Accepted], *names: str) -> Verdict:
        """Return `verdict` without its accepted findings, and count those in `used`. `names` are the case's.

        Where a kind has too many findings, all stay, since any of them may be the new one.
        """
        findings = verdict.findings
        for kind, count in verdict.counts.items():
            entries = (self._entries.get((name, kind.casefold())) for name in names)
            if entry := next((e for e in entries if e and used[e] + count <= e.count), None):
                used[entry] += count
                findings = tuple(finding for finding in findings if finding.kind != kind)
        return replace(verdict, findings=findings)


def _read(path: Path) -> list[Accepted]:
    document = read_yaml(path)
    try:
        entries: list[Accepted] = convert(document.data or [], list[Accepted])
        for position, entry in enumerate(entries):
            if not entry.reason.strip():
                raise SettingError((position, "reason"), "is empty. Say why the finding is accepted.")
    except SettingError as error:
        raise InputError(f"{path}, line {document.line_of(error.path)}: {error}") from None
    return entries
