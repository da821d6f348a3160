"""The command line. Each command imports the library inside its function, which keeps `--help` fast."""

import atexit
import gc
import sys
import threading
from typing import Any

import typer
from typer.core import TyperGroup

from tailgate.cli import attack, calibrate, canary, compare, estimate, init, report, run, scan, schema
from tailgate.cli.showing import warn
from tailgate.errors import InputError
from tailgate.runtime.importing import describe_exception


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except (SystemExit, EOFError, BrokenPipeError) as error:
            # Typer would end these with 1, which means FAIL, or with the code that the user's model gave.
            _describe(error)
            raise typer.Exit(2) from None


def _describe(error: BaseException | None) -> None:
    if error:
        warn(f"error: unexpected {describe_exception(error)}. Its text is not shown, as it may quote data.")


app = typer.Typer(
    cls=_Commands,
    help="The privacy gate that an ML team runs before each release.",
    epilog="Exit codes: 0 all rules pass, 1 a rule fails, 2 bad usage or input, 3 insufficient evidence.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (estimate, scan, run, attack, calibrate, compare, report, init, schema):
    app.command(module.__name__.rpartition(".")[2])(module.command)
app.add_typer(canary.app, name="canary")


def main() -> None:
    # Most commands are over in half a second, of which collecting among fresh imports would take a tenth.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    threading.excepthook = lambda fault: _describe(fault.exc_value)
    sys.unraisablehook = lambda fault: _describe(fault.exc_value)
    try:
        app()
    except SystemExit:
        raise
    except InputError as error:
        warn(f"error: {error}")
    except MemoryError:
        warn("error: memory ran out. Give a smaller input, or more memory.")
    except BaseException as error:
        _describe(error)
    sys.exit(2)
