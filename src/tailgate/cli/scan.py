from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from tailgate.cli.showing import Html, Json, Junit, Markdown, Sarif, show
from tailgate.errors import InputError


def command(
    files: Annotated[
        list[Path], typer.Argument(help="JSON Lines, JSON, CSV, Parquet or text; a folder; a pattern; or -.")
    ],
    field: Annotated[
        list[str] | None, typer.Option(help="Check this column, key or dotted path alone. Repeatable.")
    ] = None,
    assistant_only: Annotated[
        bool, typer.Option("--assistant-only", help="Check the assistant's turns alone.")
    ] = False,
    protected: Annotated[
        list[Path] | None, typer.Option(help="A file or folder of text that must not appear. Repeatable.")
    ] = None,
    protected_field: Annotated[str | None, typer.Option(help="Its field, if it holds records.")] = None,
    min_length: Annotated[int | None, typer.Option(min=8, help="The shortest run of it that counts.")] = None,
    leave_out_shared: Annotated[
        bool, typer.Option("--leave-out-shared", help="Do not protect runs that many of its records share.")
    ] = False,
    kind: Annotated[list[str] | None, typer.Option(help="Look for this kind alone. Repeatable.")] = None,
    allow: Annotated[list[str] | None, typer.Option(help="A value that may appear. Repeatable.")] = None,
    region: Annotated[
        list[str] | None, typer.Option(help="Add a country's numbers, as GB. Repeatable.")
    ] = None,
    baseline: Annotated[Path | None, typer.Option(help="A YAML file of accepted findings.")] = None,
    findings: Annotated[Path | None, typer.Option(help="Write every finding's place as JSON Lines.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Workers; by default, one a core.")] = None,
    ray: Annotated[bool, typer.Option("--ray", help="Work on the running Ray cluster.")] = False,
    json: Json = False,
    html: Html = None,
    junit: Junit = None,
    markdown: Markdown = None,
    sarif: Sarif = None,
) -> None:
    """Check outputs that exist already for personal data and protected text. Any finding exits 1."""
    from tailgate.files.opening import files_at
    from tailgate.probing.evaluators import evaluator
    from tailgate.probing.scan import scan

    if protected_field and not protected:
        raise InputError("--protected-field names a field of --protected. Give that file too.")
    personal = {"kinds": kind, "allow": allow, "regions": region}
    text = {
        "protected_field": protected_field,
        "min_length": min_length,
        "leave_out_shared": leave_out_shared,
    }
    configs: list[dict[str, Any]] = [
        {"type": "personal_data_absent", "criterion": "no_personal_data", **personal}
    ]
    for number, file in enumerate(protected or [], 1):
        criterion = "not_memorized" if number == 1 else f"not_memorized_{number}"
        configs.append(
            {"type": "memorized_absent", "criterion": criterion, "protected_file": str(file), **text}
        )
    if written := [path for path in (findings, html, junit, markdown, sarif) if path]:
        inputs = filter(None, [*files, *(protected or []), baseline])
        read = {file.resolve() for path in inputs for file in files_at(path)}
        for path in (path for path in written if path.resolve() in read):
            raise InputError(f"{path}: is being read, and would be lost. Give another path to write.")
    evaluators = [evaluator({key: value for key, value in config.items() if value}) for config in configs]
    with _findings_writer(findings) as write:
        report = scan(
            files,
            evaluators,
            fields=field or (),
            assistant_only=assistant_only,
            baseline=baseline,
            jobs=jobs,
            ray=ray,
            on_findings=write,
        )
    show(report, json=json, html=html, junit=junit, markdown=markdown, sarif=sarif)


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
