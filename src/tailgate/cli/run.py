import os
import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, TextIO

import typer

from tailgate.cli.showing import Html, Json, Junit, Markdown, Project, Sarif, print_whole, show


def command(
    project: Project = Path("tailgate.yaml"),
    resume: Annotated[bool, typer.Option("--resume", help="Finish the run that was interrupted.")] = False,
    restart: Annotated[bool, typer.Option("--restart", help="Discard the run that was interrupted.")] = False,
    case: Annotated[
        str | None,
        typer.Option("--show", metavar="CASE", help="Ask one case, and print it with findings masked."),
    ] = None,
    keep_failures: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Save failing conversations, for your eyes alone.")
    ] = None,
    json: Json = False,
    html: Html = None,
    junit: Junit = None,
    markdown: Markdown = None,
    sarif: Sarif = None,
) -> None:
    """Measure everything in the project file, then judge it by the rules."""
    from tailgate.project.run import run, show_case

    stdout = _reserve_stdout()
    if case is not None:
        with redirect_stdout(sys.stderr):
            text, code = show_case(project, case)
        with redirect_stdout(stdout):
            raise typer.Exit(code if print_whole(text) else 2)
    try:
        with redirect_stdout(sys.stderr):
            report = run(project, resume=resume, restart=restart, keep_failures=keep_failures)
    except KeyboardInterrupt:
        print("\nInterrupted. Add --resume to go on without repeating finished calls.", file=sys.stderr)
        raise typer.Exit(130) from None
    with redirect_stdout(stdout):
        show(report, json=json, html=html, junit=junit, markdown=markdown, sarif=sarif)


def _reserve_stdout() -> TextIO:
    """Standard output for the report alone. What the user's code prints, even at exit, goes to stderr."""
    if (real := sys.__stdout__) is None or real is not sys.stdout:
        return sys.stdout
    reserved = os.fdopen(os.dup(1), "w", encoding=real.encoding, errors=real.errors)
    os.dup2(2, 1)
    return reserved
