from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from tailgate.cli.showing import Html, Json, Junit, Markdown, Sarif, holds_other, show
from tailgate.errors import InputError


def command(
    files: Annotated[
        list[Path], typer.Argument(help="JSON Lines, JSON, CSV, Parquet or text; a folder; a pattern; or -.")
    ],
    field: Annotated[
        list[str] | None, typer.Option(help="Check this column, key or dotted path alone. Repeatable.")
    ] = None,
    assistant_only: Annotated[
        bool, typer.Option("--assistant-only", help="Leave out what others said.")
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
    import msgspec

    from tailgate.files.atomic import atomic_writer
    from tailgate.files.opening import files_at
    from tailgate.probing.evaluators import evaluator
    from tailgate.probing.scan import scan

    if protected_field and not protected:
        raise InputError("--protected-field names a field of --protected. Give that file too.")
    personal = {"criterion": "no_personal_data", "kinds": kind, "allow": allow, "regions": region}
    configs: list[dict[str, Any]] = [{"type": "personal_data_absent", **personal}]
    for number, file in enumerate(protected or [], 1):
        configs.append(
            {
                "type": "memorized_absent",
                "criterion": "not_memorized" if number == 1 else f"not_memorized_{number}",
                "protected_file": str(file),
                "protected_field": protected_field,
                "min_length": min_length,
                "leave_out_shared": leave_out_shared,
            }
        )
    if written := [path for path in (findings, html, junit, markdown, sarif) if path]:
        inputs = filter(None, [*files, *(protected or []), baseline])
        read = {file.resolve() for path in inputs for file in files_at(path)}
        for path in (path for path in written if path.resolve() in read):
            raise InputError(f"{path}: is being read, and would be lost. Give another path to write.")
    if findings and holds_other(findings, b'{"kind":'):
        raise InputError(f"{findings}: holds something else, which would be lost. Give another path.")
    evaluators = [evaluator({key: value for key, value in config.items() if value}) for config in configs]
    encoder = msgspec.json.Encoder()
    with atomic_writer(findings) if findings else nullcontext() as out:
        report = scan(
            files,
            evaluators,
            fields=field or (),
            assistant_only=assistant_only,
            baseline=baseline,
            jobs=jobs,
            ray=ray,
            on_findings=(lambda found: out.write(encoder.encode_lines(found))) if out else None,
        )
    show(report, json=json, html=html, junit=junit, markdown=markdown, sarif=sarif)
