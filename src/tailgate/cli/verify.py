"""`tailgate verify`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from tailgate.cli.showing import load_report, print_whole
from tailgate.errors import InputError


def command(
    report: Annotated[Path, typer.Argument(help="A report that --json wrote.")],
    model: Annotated[
        str, typer.Argument(help="A model's folder, or module:function as in the project file.")
    ],
) -> None:
    """Check that a report is about this model. Exit 1 if it is about another."""
    from tailgate.project.model_losses import digest_of
    from tailgate.views.printable import printable
    from tailgate.views.wording import label

    saved = load_report(report)
    if not (judged := saved.subject and saved.subject.model):
        raise InputError(
            f"{report}: names no model. Losses and predict functions have no digest: audit the model itself, "
            "and name the same one in every block of the project."
        )
    if os.path.isfile(model):  # noqa: PTH113
        raise InputError(f"{model}: is a file. Give a function that loads it, as module:function.")
    if (given := digest_of(model, Path())) != judged:
        print_whole(f"The report is about another model.\nJudged: {printable(judged)}\nGiven:  {given}\n")
        raise typer.Exit(1)
    print_whole(f"The report is about this model, {given}.\nIts decision is {label(saved.decision)}.\n")
