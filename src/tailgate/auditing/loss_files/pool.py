"""Members' and non-members' losses, from two files or from one table."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from tailgate.auditing.loss_files.losses import Losses, column_losses, losses_in, rivals_in
from tailgate.auditing.loss_files.membership import members_in, sides_in
from tailgate.auditing.loss_files.names import BASE, INDEX, LABEL, find, is_name
from tailgate.auditing.loss_files.unused import Unused, joined_unused, unused_in
from tailgate.errors import InputError
from tailgate.files.tables import Table, plain_name, read_table
from tailgate.membership.losses import Floats
from tailgate.membership.values import as_names

_RUNS = ("epoch", "step", "global_step", "iteration", "checkpoint", "seed", "run", "run_id", "fold", "trial")
_RECORD_IDS = ("id", "record_id", "sample_id", "example_id")
_REPEATED = (
    "{path}: by its column `{name}`, it holds several losses for a record, or those of several models. Keep "
    "one row a record, from the model to be released. If the column means something else, rename it, or set "
    "`groups` to it if it tells people apart."
)


@dataclass(frozen=True, repr=False)
class Pool:
    """Every record in the order of the files, with what they say of it.

    `token_losses` and `token_base` hold all records' tokens end to end, `lengths` to a record.
    `targets` are a regressor's labels. `columns` says which column served for what, in words that are
    safe to show. `rivals` are other losses that the files hold, if the user chose none.
    """

    losses: Floats
    is_member: NDArray[np.bool_]
    base: Floats | None = None
    slices: NDArray[Any] | None = None
    classes: NDArray[Any] | None = None
    targets: Floats | None = None
    people: NDArray[Any] | None = None
    lengths: NDArray[np.int64] | None = None
    token_losses: Floats | None = None
    token_base: Floats | None = None
    columns: dict[str, str] = field(default_factory=dict)
    unused: Sequence[Unused] = ()
    rivals: Sequence[Unused] = ()

    def sides(self, values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Return the members' values and the non-members'."""
        return values[self.is_member], values[~self.is_member]

    def token_sides(self, tokens: Floats) -> tuple[list[Floats], list[Floats]]:
        """Return an array of tokens for each member, and for each non-member."""
        records = np.split(tokens, np.cumsum(np.asarray(self.lengths))[:-1])
        members, non_members = self.sides(np.fromiter(records, object))
        return list(members), list(non_members)


def read_pool(
    paths: list[Path],
    *,
    labels: Sequence[Path] = (),
    column: str | None = None,
    membership: str | None = None,
    slice_by: str | None = None,
    groups: str | None = None,
    tokens: bool = False,
    members_only: bool = False,
) -> Pool:
    """Read the members' file and the non-members', or one file that holds both.

    Args:
        labels: A file for each of `paths`, or none.
        column, membership, slice_by, groups: The columns of the losses, membership, slices and people.
            With `membership`, two files are two parts of one table.
        tokens: Whether an array's second dimension is a record's tokens.
        members_only: Whether one file with no non-members will do.
    """
    naming = [plain_name(name) for name in (slice_by, groups) if name]
    tables = [read_table(path, is_name=is_name, verbatim=naming) for path in paths]
    _refuse_runs(tables, besides=plain_name(groups or ""), shards=bool(membership))
    for table, path in zip(tables, labels, strict=False):
        table.columns[LABEL[0]], table.shown[LABEL[0]] = _labels(path), LABEL[0]
    if len(tables) == 1 and not (column or membership):
        tables = sides_in(tables[0]) or tables
    parts = []
    for at, table in enumerate(tables):
        losses = losses_in(table, column=column, labelled=bool(labels), tokens=tokens)
        side = None if membership or len(tables) == 1 else at == 0
        name, is_member = _membership(table, membership, side, len(losses.values), members_only)
        _refuse_repeats(table, is_member, besides=plain_name(groups or ""))
        part = _pool(table, losses, is_member, slice_by=slice_by, groups=groups, tokens=tokens)
        part.columns.update({"membership": name} if name else {})
        rivals = [] if column else rivals_in(table, losses)
        parts.append(replace(part, rivals=[Unused(plain_name(r.column), r.column, r.values) for r in rivals]))
    pool = _joined(parts)
    if not pool.is_member.any() or (pool.is_member.all() and not members_only):
        absent = "non-member" if pool.is_member.any() else "member"
        raise InputError(f"{paths[0]}: `{pool.columns['membership']}` marks no row as a {absent}. Give both.")
    return pool


def _labels(path: Path) -> NDArray[Any]:
    table = read_table(path, is_name=is_name)
    names = [name for name in table.columns if not INDEX.fullmatch(name)]
    if not (name := find(table, LABEL) or (len(names) == 1 and names[0])):
        raise InputError(f"{path}: cannot tell which column holds the labels. Call it `label`.")
    return table.columns[name]


def _membership(
    table: Table, chosen: str | None, side: bool | None, count: int, members_only: bool
) -> tuple[str | None, NDArray[np.bool_]]:
    """Return the column that was used, and who is a member. `side` is what the file's position says."""
    if found := members_in(table, chosen):
        name, is_member = found
        if side is None:
            return table.shown[name], _one_each(table, name, is_member, count)
        if (is_member != side).any():
            raise InputError(
                f"{table.path}: is given as the {'' if side else 'non-'}members, but its column `{name}` "
                f"says otherwise. To go by it, set `membership_column` to {name}; if not, rename it."
            )
    elif side is None and not members_only:
        raise InputError(
            f"{table.path}: has no membership column. Give the non-members' losses in a second file, add a "
            "column `member` of 1 and 0, or set `membership_column`."
        )
    return None, np.full(count, side is not False)


def _refuse_runs(tables: list[Table], *, besides: str, shards: bool) -> None:
    """Losses from earlier epochs or other models would hide the released model's."""
    for name in (name for name in _RUNS if name != besides):
        seen: set[str] = set()
        for table in (table for table in tables if name in table.columns):
            seen = {*as_names(table.columns[name])[0], *(seen if shards else ())}
            if len(seen) > 1:
                raise InputError(_REPEATED.format(path=table.path, name=name))


def _refuse_repeats(table: Table, is_member: NDArray[np.bool_], besides: str) -> None:
    for name in _RECORD_IDS:
        if name == besides or (column := table.columns.get(name)) is None or column.shape != is_member.shape:
            continue
        codes = np.unique(column.astype(str) if column.dtype == object else column, return_inverse=True)[1]
        if np.bincount(2 * codes + is_member).max() > 1:
            raise InputError(_REPEATED.format(path=table.path, name=name))


def _pool(
    table: Table,
    losses: Losses,
    is_member: NDArray[np.bool_],
    *,
    slice_by: str | None,
    groups: str | None,
    tokens: bool,
) -> Pool:
    found: dict[str, Any] = {"lengths": losses.lengths, "token_losses": losses.tokens}
    used, count = {"loss": losses.column}, len(losses.values)
    if name := find(table, BASE):
        base = column_losses(table, name, tokens=tokens)
        found["base"], used["base"] = _one_each(table, name, base.values, count), base.column
        if losses.tokens is not None and base.tokens is not None:
            if not np.array_equal(np.asarray(base.lengths), np.asarray(losses.lengths)):
                raise InputError(f"{table.path}: `{name}` has other tokens than the losses. Score the same.")
            found["token_base"] = base.tokens
    for role, name in (("slices", find(table, (), slice_by)), ("people", find(table, (), groups))):
        if name:
            found[role], used[role] = _one_each(table, name, _flat(table, name), count), table.shown[name]
    if groups:
        words, codes = as_names(found["people"])
        if (missing := np.isin(words, ("", "nan", "None"))[codes]).any():
            place = table.place(int(missing.argmax()))
            raise InputError(f"{place}: `{used['people']}` is empty. Give an id.")
    if losses.lengths is None and (name := find(table, LABEL)):
        if _are_classes(labels := _flat(table, name), count):
            found["classes"], used["classes"] = labels, table.shown[name]
        if len(labels) == count and labels.dtype.kind in "iuf" and table.columns[name].size == count:
            found["targets"] = labels.astype(np.float64)
    return Pool(
        losses.values, is_member, **found, columns=used, unused=unused_in(table, count, used.values())
    )


def _flat(table: Table, name: str) -> NDArray[Any]:
    column = table.columns[name]
    if column.dtype == object:  # an accent may be written as part of its letter, or after it
        cells = (normalize("NFC", cell) if isinstance(cell, str) else cell for cell in column.flat)
        return np.fromiter(cells, object, column.size)
    is_one_hot = column.ndim == 2 and column.shape[1] > 1 and column.dtype.kind in "biuf"
    return column.argmax(axis=1) if is_one_hot and np.allclose(column.sum(axis=1), 1) else column.ravel()


def _are_classes(labels: NDArray[Any], count: int) -> bool:
    """A regressor's targets are no classes, nor are texts or lists that differ for nearly every record."""
    if len(labels) != count or (labels.dtype.kind == "f" and (labels % 1 > 0).any()):
        return False
    if labels.dtype.kind in "biuf":
        return True
    return np.ndim(labels[0]) == 0 and len(as_names(labels)[0]) <= max(10, count // 2)


def _one_each(table: Table, name: str, values: NDArray[Any], count: int) -> NDArray[Any]:
    if len(values) != count:
        raise InputError(
            f"{table.path}: `{table.shown[name]}` has {len(values):,} values for {count:,} records. "
            "Give one each."
        )
    return values


def _joined(parts: list[Pool]) -> Pool:
    """Put pools end to end, with what all of them have."""
    names = vars(parts[0]).keys() - {"columns", "unused", "rivals"}
    arrays = {name: [vars(part)[name] for part in parts] for name in names}
    shared = [role for role in parts[0].columns if all(role in part.columns for part in parts)]
    return Pool(
        **{name: np.concatenate(own) for name, own in arrays.items() if all(a is not None for a in own)},
        columns={role: " and ".join(dict.fromkeys(part.columns[role] for part in parts)) for role in shared},
        unused=joined_unused([part.unused for part in parts]),
        rivals=joined_unused([part.rivals for part in parts]),
    )
