"""The baseline file: known findings that are accepted, by case and kind, until a day."""

import datetime
from pathlib import Path

from msgspec.structs import replace

from tailgate.errors import InputError
from tailgate.files.typed import SettingError, convert
from tailgate.files.yaml_file import read_yaml
from tailgate.gate.checks import Accepted
from tailgate.outputs.verdict import Verdict


class Baseline:
    """Entries with a `case`, `kind`, `reason` and `until`. Without a file, it accepts nothing."""

    def __init__(self, path: Path | None = None) -> None:
        entries = _read(path) if path else []
        today = datetime.date.today()
        self._entries = {(str(e.case), e.kind.casefold()): e for e in entries if today <= e.until}
        ended = sum(entry.until < today for entry in entries)
        self.notes = [f"{ended:,} of the baseline's entries have ended, and accept nothing."] if ended else []

    def remaining(self, verdict: Verdict, *names: str) -> tuple[Verdict, list[Accepted]]:
        """Return the verdict without its accepted findings, and their entries. `names` are the case's."""
        entries = ((kind, self._entries.get((n, kind.casefold()))) for kind in verdict.counts for n in names)
        accepted = {kind: entry for kind, entry in entries if entry}
        findings = tuple(finding for finding in verdict.findings if finding.kind not in accepted)
        return replace(verdict, findings=findings), list(accepted.values())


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
