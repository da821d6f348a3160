"""`tailgate compare`."""

from pathlib import Path
from typing import Annotated

import typer

from tailgate.cli import showing
from tailgate.errors import InputError

_GATING = "Exit 1 if the later of two runs is worse, and 3 if it may be or they cannot be compared."


def command(
    reports: Annotated[list[Path], typer.Argument(help="Saved reports. Of two, the earlier first.")],
    fail_on_regression: Annotated[bool, typer.Option("--fail-on-regression", help=_GATING)] = False,
    json: showing.Json = False,
    html: showing.Html = None,
    markdown: showing.Markdown = None,
) -> None:
    """Rank saved reports, or show what changed between two."""
    import msgspec

    from tailgate.gate.comparison import compare
    from tailgate.views.sections.comparison import comparison_document

    if fail_on_regression and len(reports) != 2:
        raise InputError(f"--fail-on-regression needs 2 reports, the earlier first, but got {len(reports)}.")
    with showing.saved_reports(*reports):
        comparison = compare([(showing.masked(str(path)), showing.load_report(path)) for path in reports])
        document = comparison_document(comparison, gating=fail_on_regression)
        text = msgspec.json.format(msgspec.json.encode(comparison)).decode() + "\n" if json else None
        shown = showing.show_document(document, text, html=html, markdown=markdown)
    showing.finish(document.decision, shown=shown)
