"""A progress bar on standard error, shown in a terminal or a notebook only."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress


@contextmanager
def progress(label: str | None, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function to call with each amount that is done. Without a label, nothing is shown."""
    console = Console(stderr=True)
    is_shown = label and (console.is_terminal or console.is_jupyter)
    # By default Rich estimates the time left from the last 30 seconds, in which no model may have finished.
    bar = Progress(
        *Progress.get_default_columns(),
        "left",
        MofNCompleteColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        speed_estimate_period=1e9,
    )
    with bar if is_shown else nullcontext():
        yield partial(bar.advance, bar.add_task(label or "", total=total))
