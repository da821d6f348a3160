from pathlib import Path
from typing import Annotated, Literal, cast, get_args

import typer


def command(
    folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path(),
    kind: Annotated[
        Literal["classifier", "fine-tune", "assistant"] | None,
        typer.Option(help="What is being gated. Without it, the folder's files decide, or you are asked."),
    ] = None,
) -> None:
    """Write a first project for a classifier, a fine-tune or an assistant."""
    import shlex
    import sys

    from rich.prompt import Prompt

    from tailgate.project.starter import Gated, detect, write_starter

    gated = kind or detect(folder)
    if not kind and sys.stdin and sys.stdin.isatty() and sys.stdout.isatty():
        answer = Prompt.ask("What is being gated?", choices=list(get_args(Gated)), default=gated)
        gated = cast("Gated", answer)
    for path in write_starter(folder, gated):
        print(f"Wrote {path}")
    where = "" if folder == Path() else f" {shlex.quote(str(folder))}"
    print(f"The project is for your {gated}; --kind chooses another.", end=" ")
    print("Edit tailgate.yaml to name your own files.")
    print(f"Next: tailgate run{where}")
