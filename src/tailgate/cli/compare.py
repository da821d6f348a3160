"""`tailgate compare`."""

from pathlib import Path
from typing import Annotated

import typer

from tailgate.cli.showing import Html, Json, Markdown, load_report, masked, saved_reports, show_document
from tailgate.errors import InputError


def command(
    reports: Annotated[
        list[Path], typer.Argument(help="Reports that --json wrote. Of two, the earlier first.")
    ],
    fail_on_regression: Annotated[
        bool,
        typer.Option(
            "--fail-on-regression",
            help="Exit 1 if the later of two runs is worse, and 3 if it may be or they cannot be compared.",
        ),
    ] = False,
    json: Json = False,
    html: Html = None,
    markdown: Markdown = None,
) -> None:
    """Rank saved reports, or show what changed between two."""
    import msgspec

    from tailgate.gate.comparison import compare
    from tailgate.gate.report import Report
    from tailgate.views.sections.comparison import comparison_document

    if fail_on_regression and len(reports) != 2:
        raise InputError(f"--fail-on-regression needs 2 reports, the earlier first, but got {len(reports)}.")
    with saved_reports(*reports):
        comparison = compare([(masked(str(path)), load_report(path)) for path in reports])
        document = comparison_document(comparison, gating=fail_on_regression)
        text = msgspec.json.format(msgspec.json.encode(comparison)).decode() + "\n" if json else None
        shown = show_document(document, text, html=html, markdown=markdown)
    code = Report(decision=document.decision).exit_code
    raise typer.Exit(code if shown or code == 1 else 2)
