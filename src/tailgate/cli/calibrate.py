"""`tailgate calibrate`: fit the estimate to one's own kind of model."""

from pathlib import Path
from typing import Annotated

import typer

from tailgate.cli.estimate import Family, Loss
from tailgate.cli.showing import finish, show_document
from tailgate.errors import InputError

_SETUPS = "Scores files as `attack` reads them, or a table of members, non_members and tpr."


def command(
    setups: Annotated[list[Path], typer.Argument(help=_SETUPS)],
    output: Annotated[Path, typer.Option("--output", "-o", help="The new file.")] = Path("calibration.json"),
    fpr: Annotated[float, typer.Option(help="The false-positive rate to calibrate at.")] = 0.001,
    family: Family = None,
    loss: Loss = "cross_entropy",
    name: Annotated[str | None, typer.Option(help="What reports call it. Default: the file's name.")] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Fit the estimate to your own kind of model, from three or more measured set-ups."""
    from tailgate.auditing.calibrate import calibrate
    from tailgate.auditing.setups import read_setups
    from tailgate.files.typed import convert
    from tailgate.gate import risk
    from tailgate.views.sections.calibration import calibration_document

    if output.exists() and not force:
        raise InputError(f"{output}: exists already. Give another --output, or --force to replace it.")
    kind, hint = convert(loss, risk.LossKind), convert(family, risk.Family | None)
    named = [setup for path in setups for setup in read_setups(path, fpr=fpr, loss=kind)]
    result = calibrate([own for _, own in named], fpr=fpr, family=hint, loss=kind, name=name or output.stem)
    result.calibration.save(output)
    document = calibration_document(result, names=[name for name, _ in named], path=str(output))
    finish(None, shown=show_document(document, None))
