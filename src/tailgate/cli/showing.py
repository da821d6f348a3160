"""The options that several commands share, and showing a report in the views that they choose."""

import importlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

import typer

from tailgate.errors import InputError
from tailgate.files.atomic import write_atomically
from tailgate.views.printable import printable

if TYPE_CHECKING:
    from tailgate.gate.decisions import Decision
    from tailgate.gate.report import Report
    from tailgate.views.document import Document


def _view_file(help: str, opening: bytes, *suffixes: str) -> typer.models.OptionInfo:
    """An option for a view's path, which is refused before the run if it names a file of another kind."""

    def check(context: typer.Context, path: Path | None) -> Path | None:
        if path and context.meta.setdefault(f"view {path.resolve()}", opening) != opening:
            raise typer.BadParameter("another view is written there. Give each its own path.")
        if path and path.suffix.lower() not in suffixes and holds_other(path, opening):
            raise typer.BadParameter(
                f"{path} holds something else, which would be lost. Give a path such as report{suffixes[0]}."
            )
        return path

    option: typer.models.OptionInfo = typer.Option(help=help, dir_okay=False, callback=check)
    return option


def holds_other(path: Path, *openings: bytes) -> bool:
    """Whether `path` is a file that is not empty, and that starts with none of `openings`."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return bool(head := file.read(100)) and not head.startswith(openings)
    return False


Project = Annotated[Path, typer.Argument(help="The project file, or its folder.")]
MaxTpr = Annotated[float | None, typer.Option(help="Gate on this TPR; without it, only inform.")]
Scope = Annotated[Literal["all", "overall"], typer.Option(help="`overall` limits the average alone.")]
Confidence = Annotated[float, typer.Option(help="Confidence of the intervals.")]
Json = Annotated[bool, typer.Option("--json", help="Print the report as JSON, and nothing else.")]
Html = Annotated[Path | None, _view_file("Write the report as HTML.", b"<!doctype html>", ".html", ".htm")]
Junit = Annotated[Path | None, _view_file("Write the report as JUnit XML.", b"<?xml", ".xml")]
Markdown = Annotated[Path | None, _view_file("Write the report as Markdown.", b"# ", ".md", ".markdown")]
Sarif = Annotated[Path | None, _view_file("Write the findings as SARIF.", b'{\n  "$schema"', ".sarif")]


def show(report: "Report", *, json: bool, **paths: Path | None) -> NoReturn:
    """Print the report, write each view that has a path, as in `html=path`, and exit with its code.

    If a view cannot be written, the others still are, and the report is kept in a temporary file.
    """
    from tailgate.views.sections.presentable import presentable
    from tailgate.views.sections.report import report_document

    report = presentable(report)
    of_report = {view: paths.pop(view, None) for view in ("junit", "sarif")}
    shown = show_document(report_document(report), report.to_json() if json else None, **paths)
    if not (shown := _write_views(report, of_report) and shown):
        _keep(report)
    finish(report.decision, shown=shown)


def finish(decision: "Decision | None", *, shown: bool) -> NoReturn:
    """Exit with a decision's code. If it was not `shown` in full, the code is 2, unless a rule failed."""
    from tailgate.gate.decisions import EXIT_CODES

    raise typer.Exit(EXIT_CODES[decision] if shown or decision == "FAIL" else 2)


def show_document(document: "Document", json: str | None, **paths: Path | None) -> bool:
    """Print `json`, or else the document, and write its views. Return True when nothing went wrong."""
    printed = print_whole(_terminal_text(document) if json is None else _ascii_json(json))
    return _write_views(document, paths) and printed


def _write_views(content: "Report | Document", paths: dict[str, Path | None]) -> bool:
    """Write the view `x` with `tailgate.views.x.to_x`, which is imported only if it is asked for."""
    failures = []
    for view, path in paths.items():
        try:
            if path:
                render = getattr(importlib.import_module(f"tailgate.views.{view}"), f"to_{view}")
                write_atomically(path, render(content))
        except InputError as error:
            failures.append(f"error: {error}")
        except Exception as error:  # whatever goes wrong in drawing, the run's result must outlive it
            failures.append(f"error: {path}: cannot be drawn ({type(error).__name__}).")
    if failures:
        warn("\n".join(failures))
    return not failures


def load_report(path: Path) -> "Report":
    """Read a saved report, judge it as of today, and mask its paths."""
    from tailgate.gate.report import Report
    from tailgate.views.sections.presentable import presentable

    with saved_reports(path):
        return presentable(Report.load(path))


@contextmanager
def saved_reports(*paths: Path) -> Iterator[None]:
    """Blame the files for figures that are well typed, but that no run can give and no view can show."""
    try:
        yield
    except InputError:
        raise
    except (ArithmeticError, LookupError, TypeError, ValueError, StopIteration):
        raise InputError(
            f"{' or '.join(map(str, paths))}: holds figures that no run gives. Give the file as written."
        ) from None


def _terminal_text(document: "Document") -> str:
    from tailgate.views.terminal import to_text

    watched = sys.stdout.isatty()
    return to_text(
        document,
        width=min(100, max(40, shutil.get_terminal_size().columns)) if watched else 80,
        colour=watched and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb",
        encoding=sys.stdout.encoding or "utf-8",
    )


def _ascii_json(text: str) -> str:
    """The same JSON in a form that suits any encoding and holds no terminal control."""
    text = text if text.isascii() else json.dumps(json.loads(text), indent=2) + "\n"
    return text.replace("##", "#\\u0023")  # a CI server obeys `##[...]` anywhere in a line


def print_whole(text: str) -> bool:
    """Print `text`. False when a part of it was lost, unless its reader chose to stop."""
    try:
        # Unbuffered, Python passes over a write that a full disk cuts short, and only the next one fails.
        sys.stdout.writelines([text[:-1], text[-1:]])
        sys.stdout.flush()
    except OSError as error:
        # Otherwise Python flushes again as it exits, fails again, and changes the exit code.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            warn(f"error: standard output cannot be written ({error.strerror}).")
            return False
    return True


def _keep(report: "Report") -> None:
    with suppress(OSError, InputError):
        letters = "".join(chr(ord("a") + byte % 26) for byte in os.urandom(12))  # digits might be masked
        path = Path(tempfile.gettempdir()) / f"tailgate-{letters}.json"
        write_atomically(path, report.to_json(), private=True)
        warn(f"The result is kept. Show it in any view with: tailgate report {path}")


def masked(message: str) -> str:
    """Return a message that holds no personal data or secret, and cannot act on a terminal."""
    from tailgate.outputs.redaction import Redactor

    return printable(Redactor().masked(message), keep_lines=True)


def warn(message: str) -> None:
    """Print to standard error. If that cannot be written, the exit code must still be the right one."""
    with suppress(OSError):
        print(masked(message), file=sys.stderr)
