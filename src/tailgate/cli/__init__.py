"""The command line. Only the command that is asked for is imported, and it imports the library itself."""

import atexit
import gc
import importlib
import pkgutil
import select
import sys
import threading
from typing import Any

import typer
from typer.core import TyperGroup

from tailgate.cli.showing import masked, warn
from tailgate.errors import InputError
from tailgate.runtime.importing import describe_exception

# Every other module of this package is a command: a function `command`, or a Typer `app` of subcommands.
_NAMES = [module.name for module in pkgutil.iter_modules(__path__) if module.name != "showing"]
_STYLE: dict[str, Any] = {"add_completion": False, "rich_markup_mode": None}


class _Commands(TyperGroup):
    def list_commands(self, ctx: Any) -> list[str]:
        return _NAMES

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        for name in [cmd_name] if cmd_name in _NAMES else _NAMES:  # all, to suggest the nearest spelling
            module, parent = importlib.import_module(f"{__name__}.{name}"), typer.Typer(**_STYLE)
            if hasattr(module, "app"):
                parent.add_typer(module.app, name=name)
            else:
                parent.command(name)(module.command)
            self.commands.update(typer.main.get_group(parent).commands)
        return self.commands.get(cmd_name)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except typer.TyperException as error:  # bad usage, which quotes what was typed
            error.message = masked(error.message)
            raise
        except (SystemExit, EOFError, BrokenPipeError) as error:
            # Typer would end these with 1, which means FAIL, or with the code that the user's model gave.
            _describe(error)
            raise typer.Exit(2) from None


def _reader_has_left() -> bool:
    """Whether standard output is a closed pipe. A broken pipe may also be the user's model's."""
    if sys.platform == "win32":
        return False
    poll = select.poll()
    poll.register(1, select.POLLERR | select.POLLHUP)
    return bool(poll.poll(0))


def _describe(error: BaseException | None) -> None:
    if error and not (isinstance(error, BrokenPipeError) and _reader_has_left()):
        warn(f"error: unexpected {describe_exception(error)}. Its text is not shown, as it may quote data.")


app = typer.Typer(
    cls=_Commands,
    help="The privacy gate that an ML team runs before each release.",
    epilog="Exit codes: 0 all rules pass, 1 a rule fails, 2 bad usage or input, 3 insufficient evidence.",
    no_args_is_help=True,
    callback=lambda: None,  # makes it a group, although no command is added yet
    pretty_exceptions_enable=False,
    **_STYLE,
)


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
