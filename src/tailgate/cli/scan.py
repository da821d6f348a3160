from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from tailgate.cli.showing import Html, Json, Junit, Markdown, show
from tailgate.errors import InputError


def command(
    files: Annotated[list[Path], typer.Argument(help="JSON Lines, JSON, CSV or text; gzipped or not; or -.")],
    field: Annotated[
        list[str] | None,
        typer.Option(
            help="The column, key or dotted path to check, if not `output`; $ for a whole JSON record."
        ),
    ] = None,
    protected: Annotated[
        list[Path] | None, typer.Option(help="Text that must not appear, one a line. Repeatable.")
    ] = None,
    protected_field: Annotated[str | None, typer.Option(help="Its field, if it holds records.")] = None,
    min_length: Annotated[int, typer.Option(min=8, help="The shortest run of it that counts.")] = 50,
    kind: Annotated[list[str] | None, typer.Option(help="Look for this kind alone. Repeatable.")] = None,
    allow: Annotated[list[str] | None, typer.Option(help="A value that may appear. Repeatable.")] = None,
    region: Annotated[
        list[str] | None, typer.Option(help="Add a country's phones, as GB. Repeatable.")
    ] = None,
    findings: Annotated[Path | None, typer.Option(help="Write every finding's place as JSON Lines.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Workers; by default, one a core.")] = None,
    ray: Annotated[bool, typer.Option("--ray", help="Work on the running Ray cluster.")] = False,
    json: Json = False,
    html: Html = None,
    junit: Junit = None,
    markdown: Markdown = None,
) -> None:
    """Check outputs that exist already for personal data and protected text. Any finding exits 1."""
    from tailgate.outputs.config import ALL_KINDS
    from tailgate.probing.evaluators import evaluator
    from tailgate.probing.scan import scan

    checked, *others = field or ["output"]
    if others:  # left to Typer, all but the last would go unchecked without a word
        raise InputError("--field is given twice. Scan once for each, or give $ for a whole JSON record.")
    personal = {"kinds": kind or ALL_KINDS, "allow": allow or [], "regions": region or []}
    configs: list[dict[str, Any]] = [
        {"type": "personal_data_absent", "criterion": "no_personal_data", **personal}
    ]
    for number, file in enumerate(protected or [], 1):
        criterion = "not_memorized" if number == 1 else f"not_memorized_{number}"
        text = {"protected_file": str(file), "protected_field": protected_field, "min_length": min_length}
        configs.append({"type": "memorized_absent", "criterion": criterion, **text})
    if protected_field and not protected:
        raise InputError("--protected-field names a field of --protected. Give that file too.")
    read = {path.resolve() for path in (*files, *(protected or []))}
    for path in (findings, html, junit, markdown):
        if path and path.resolve() in read:
            raise InputError(f"{path}: is being read, and would be lost. Give another path to write.")
    evaluators = [evaluator(config) for config in configs]
    with _findings_writer(findings) as write:
        report = scan(files, evaluators, field=checked, jobs=jobs, ray=ray, on_findings=write)
    show(report, json=json, html=html, junit=junit, markdown=markdown)


@contextmanager
def _findings_writer(path: Path | None) -> Iterator[Callable[[list[Any]], object] | None]:
    if path is None:
        yield None
        return
    import msgspec

    from tailgate.files.atomic import atomic_writer

    opening = b'{"kind":'
    with atomic_writer(path) as file:
        with suppress(FileNotFoundError), path.open("rb") as existing:
            if existing.read(len(opening)) not in (b"", opening):
                raise InputError(f"{path}: holds something else, which would be lost. Give another path.")
        yield lambda found: file.write(msgspec.json.Encoder().encode_lines(found))
