"""`tailgate report`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

import typer

from tailgate.cli.showing import Html, Json, Junit, Markdown, Sarif, load_report, saved_reports, show


def command(
    report: Annotated[Path, typer.Argument(help="A report that --json wrote; - for standard input.")],
    json: Json = False,
    html: Html = None,
    junit: Junit = None,
    markdown: Markdown = None,
    sarif: Sarif = None,
    model_card: Annotated[
        Path | None, typer.Option(help="Add or renew a section in this Hugging Face model card.")
    ] = None,
    mlflow: Annotated[bool, typer.Option("--mlflow", help="Log the report to MLflow.")] = False,
) -> None:
    """Show a saved report again in any view, and exit with its code. A waiver that has ended is void."""
    saved = load_report(report)
    with saved_reports(report):
        if model_card:
            from tailgate.views.sections.card import update_model_card

            if model_card.resolve() in [path.resolve() for path in (html, junit, markdown, sarif) if path]:
                raise typer.BadParameter("a view would replace the model card. Give each its own path.")
            update_model_card(saved, model_card)
        if mlflow:
            from tailgate.views.tracking import log_to_mlflow

            with redirect_stdout(sys.stderr):  # MLflow prints the run's address
                log_to_mlflow(saved)
        show(saved, json=json, html=html, junit=junit, markdown=markdown, sarif=sarif)
