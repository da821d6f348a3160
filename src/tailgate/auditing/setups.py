"""Reading the measured set-ups that `tailgate calibrate` fits."""

from collections.abc import Iterator
from pathlib import Path

from tailgate.auditing.calibrate import MeasuredSetup
from tailgate.auditing.loss_files.pool import read_pool
from tailgate.auditing.scores.file import scores_in
from tailgate.errors import InputError
from tailgate.files.arrays import read_arrays
from tailgate.files.opening import format_suffix
from tailgate.files.records import read_records
from tailgate.files.tables import plain_name
from tailgate.gate.risk import LossKind
from tailgate.membership.attacks.epsilon import USUAL_DELTA
from tailgate.membership.attacks.suite import Suite
from tailgate.membership.losses import losses_from_signals

_COLUMNS = ("members", "non_members", "tpr")


def read_setups(path: Path, *, fpr: float, loss: LossKind) -> Iterator[tuple[str, MeasuredSetup]]:
    """The named set-up of a scores file, or those of a table of `members`, `non_members` and `tpr`."""
    if format_suffix(path) == ".npz":
        yield path.name, _attacked(path, fpr, loss)
        return
    for line, record in read_records(path, columns=_COLUMNS):
        row = {plain_name(name): value for name, value in record.items()}
        try:
            files = [path.parent / row[side] for side in _COLUMNS[:2]]
            tpr = float(str(row["tpr"]).replace(",", "."))
        except (KeyError, TypeError, ValueError):
            raise InputError(
                f"{path}, line {line}: needs two files, `members` and `non_members`, and a number, `tpr`."
            ) from None
        pool = read_pool(files)
        yield row["members"], MeasuredSetup(*pool.sides(pool.losses), tpr)


def _attacked(path: Path, fpr: float, loss: LossKind) -> MeasuredSetup:
    arrays = read_arrays(path, memory_map=True)
    try:
        scores = scores_in(arrays)
        if scores.signals.loss != loss:
            raise InputError(f"holds {scores.signals.loss} losses. Say so with --loss.")
        measurement = Suite(scores.signals, scores.is_member).measure([fpr], 0.95, USUAL_DELTA)
        if not measurement.conclusive:
            raise InputError(f"a lower bound would calibrate the estimate too low. {measurement.next_step}")
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    losses = losses_from_signals(scores.signals.target, loss)
    return MeasuredSetup(
        losses[scores.is_member], losses[~scores.is_member], measurement.strongest(fpr).estimate or 0
    )
