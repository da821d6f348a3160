"""`tailgate verify`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from tailgate.cli.showing import load_report, print_whole
from tailgate.errors import InputError

_CONFIGS = ("config.json", "adapter_config.json")
_PRECISIONS = (None, "bfloat16", "float16")  # an adapter's folder does not say how its base was loaded


def command(
    report: Annotated[Path, typer.Argument(help="A report that --json wrote.")],
    model: Annotated[
        str, typer.Argument(help="A transformers folder, or module:function as in the project file.")
    ],
) -> None:
    """Check that a report is about this model. Exit 1 if it is about another."""
    from tailgate.auditing.subject import model_digests, unjudged_weights
    from tailgate.project.model_losses import ModelConfig
    from tailgate.views.printable import printable
    from tailgate.views.wording import label

    saved = load_report(report)
    if not (saved.subject and (judged := saved.subject.model)):
        raise InputError(
            f"{report}: names no model. Losses and predict functions have no digest: audit the model itself, "
            "and name the same one in every block of the project."
        )
    if os.path.isfile(model):  # noqa: PTH113
        raise InputError(f"{model}: is a file. Give a function that loads it, as module:function.")
    if os.path.isdir(model) and not any(Path(model, own).exists() for own in _CONFIGS):  # noqa: PTH112
        raise InputError(
            f"{model}: holds no transformers model, and no other kind is loaded from a folder. Give a "
            "function that loads it, as module:function, returning `(model, members, non_members)`."
        )
    given, _ = ModelConfig.of(model, Path()).given(None, None, Path())
    tried: list[str] = []
    for precision in _PRECISIONS:
        if judged in (digests := model_digests(given.model, given.reading.tokenizer, precision)):
            break
        tried += [*digests][-1:]
    else:
        print_whole(
            "The report is about another model: its weights, configuration, attributes, tokenizer, "
            "generation settings or custom code differ.\n"
            f"Judged: {printable(judged)}\nGiven:  {tried[0]}\n"
        )
        raise typer.Exit(1)
    if saved.subject.release == "weights" and (others := unjudged_weights(given.model)):
        print_whole(f"The report is about only part of this folder.\n{printable(others)}\n")
        raise typer.Exit(1)
    gap = f"It has no digest of the {digests[judged]}: audit again to add one.\n" if digests[judged] else ""
    gap += f"Its base was loaded in {precision} for the audit.\n" if precision else ""
    print_whole(f"The report is about this model, {judged}.\n{gap}Its decision is {label(saved.decision)}.\n")
