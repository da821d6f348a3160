"""Attacks that read a module's tables while it runs on a record. Each gives a score; higher means member."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from tailgate.frameworks.survey import FEWEST_IN_BANK
from tailgate.frameworks.torch.calls import parts_of
from tailgate.frameworks.torch.weights.scripts import address, is_script, operations
from tailgate.frameworks.torch.weights.stored import as_numpy, fixed_tables
from tailgate.membership.losses import Floats, Ints

_SPARSE, _SELDOM = 0.1, 0.25  # the share of a batch's cells that are set, and of its records with a feature
_FEWEST_COLUMNS = 4  # of a table in which a record's neighbour is sought
_SELECTING = (torch.index_select, torch.Tensor.index_select)
_PRODUCTS = (torch.matmul, torch.mm, torch.Tensor.matmul, torch.Tensor.mm, torch.Tensor.__matmul__)
_ATEN = torch.ops.aten
_BAGS = (_ATEN._embedding_bag, _ATEN._embedding_bag_forward_only)


class EmbeddingSizes(TorchFunctionMode):  # type: ignore[misc]
    """An attack on weights with a row for each id or rare feature, however the module reads them.

    A row that no member used stays at 0, or weight decay shrinks it.

    Attributes:
        scores: For each batch, the shortest row that each record reads, over its table's mean.
        has_ids: Whether a table was read by index.
    """

    def __init__(self, model: Any) -> None:
        super().__init__()
        weights = [] if model is None else list(model.parameters())
        # In a model that was loaded to serve, no weight says that it was trained.
        self._trained = {id(own) for own in weights if own.requires_grad} or set(map(id, weights))
        self._tables = {id(w) for w in weights if max(w.shape, default=0) >= FEWEST_IN_BANK and not w.is_meta}
        self._lengths: dict[int, Floats] = {}
        self._uses: dict[int, Ints] = {}
        self.scores: list[Floats] = []
        self.has_ids = False
        self._by_address = {address(own): own for own in weights} if _has_graph(model) else {}

    @contextmanager
    def of_batch(self, records: int) -> Iterator[None]:
        """Watch the forward pass of so many records. The first shows which tables are looked up in."""
        self._least = np.full(records, np.inf)
        with ExitStack() as watch:
            if self._tables:
                watch.enter_context(operations(self._note_operation) if self._by_address else self)
            yield
        self._tables &= self._lengths.keys()
        if self._tables:
            self.scores.append(np.nan_to_num(self._least, posinf=0))

    def rows_read_once(self) -> int:
        """Return how many rows of trained tables only a single record has read."""
        return sum(int((uses == 1).sum()) for key, uses in self._uses.items() if key in self._trained)

    def __torch_function__(
        self, function: Callable[..., Any], _: Any, given: Sequence[Any] = (), named: Any = None
    ) -> Any:
        named = named or {}
        result, given = function(*given, **named), (*given, *named.values())
        if function is torch.Tensor.__getitem__:
            self._note_ids(*given)
        elif function in _SELECTING and named.get("dim", given[1]) == 0:
            self._note_ids(given[0], named.get("index", given[-1]))
        elif function in (functional.embedding, functional.embedding_bag):
            bags = named.get("offsets") if function is functional.embedding_bag else None
            self._note_ids(given[1], given[0], bags, named.get("padding_idx"))
        elif function is functional.linear or function in _PRODUCTS:
            self._note_features(*given[:2], transposed=function is functional.linear)
        return result

    def _note_operation(self, operator: Any, given: Sequence[Any], _: Any) -> None:
        """Note the same reads in a graph, where only torch's basic operators can be seen."""
        given = given[1:] if operator is _ATEN.addmm else given
        is_product = operator in (_ATEN.addmm, _ATEN.mm)
        read: Any = given[1 if is_product else 0] if given else None
        if not address(read) or (table := self._by_address.get(address(read))) is None:
            return
        if is_product and read.numel() == table.numel():
            self._note_features(given[0], table, transposed=read.stride() != table.stride())
        elif read.shape != table.shape:
            return
        elif operator is _ATEN.embedding:
            self._note_ids(table, given[1], None, *given[2:3])
        elif operator in _BAGS:
            self._note_ids(table, given[1], given[2], *given[8:9])
        elif operator is _ATEN.index:
            self._note_ids(table, given[1][0])
        elif operator is _ATEN.index_select and given[1] == 0:
            self._note_ids(table, given[2])

    def _note_ids(self, table: Any, ids: Any, offsets: Any = None, padding: int | None = None) -> None:
        ids, records = ids[0] if isinstance(ids, tuple) and ids else ids, len(self._least)
        if not (id(table) in self._tables and len(table) >= FEWEST_IN_BANK and torch.is_tensor(ids)):
            return
        self.has_ids = True
        if offsets is not None and len(offsets) >= records:  # bags, end to end
            holders = np.searchsorted(as_numpy(offsets)[:records], np.arange(len(ids)), "right") - 1
        elif ids.shape[:1] == (records,) and ids.dtype != torch.bool:
            holders = np.arange(records).repeat(ids.numel() // records)
        else:
            return
        rows = as_numpy(ids).ravel()
        self._note(id(table), table, holders[rows != padding], rows[rows != padding])

    def _note_features(self, features: Any, weight: Any, *, transposed: bool) -> None:
        if not (id(weight) in self._tables and weight.ndim == 2 and features.layout == torch.strided):
            return
        table, records = weight.T if transposed else weight, len(self._least)
        if len(table) < FEWEST_IN_BANK or features.shape[:1] != (records,) or features.ndim < 2:
            return
        if id(weight) in self._lengths or features.count_nonzero() <= _SPARSE * features.numel():
            held = as_numpy(features).reshape(records, -1, len(table)).any(axis=1)
            self._note(id(weight), table, *np.nonzero(held & (held.mean(axis=0) < _SELDOM)))

    def _note(self, key: int, table: Any, holders: Ints, rows: Ints) -> None:
        if key not in self._lengths:
            lengths = as_numpy(table.detach().reshape(len(table), -1).norm(dim=1))
            self._lengths[key], self._uses[key] = (
                lengths / max(lengths.mean(), 1e-30),
                np.zeros(len(table), int),
            )
        np.minimum.at(self._least, holders, self._lengths[key][rows])
        np.add.at(self._uses[key], rows, 1)


class Neighbours:
    """An attack on tables that are not trained, such as a memory bank, a queue or a set of prototypes.

    Attributes:
        scores: For each batch, how well a row of such a table correlates with the record, or with what any
            layer makes of it.
    """

    def __init__(self, model: Any) -> None:
        tables = [] if model is None else list(fixed_tables(model))
        tables += [own.T for own in tables if own.ndim == 2]  # a queue may hold its records as columns
        self._tables = [own for own in tables if len(own) > 1 and own.shape[1:].numel() >= _FEWEST_COLUMNS]
        self._model = model
        self._banks: dict[int, Any] = {}
        self.scores: list[Floats] = []

    @contextmanager
    def of_batch(self, records: int, inputs: Sequence[Any]) -> Iterator[None]:
        """Watch the forward pass of so many records. The first shows which tables fit them or a layer."""
        best = np.full(records, -1.0)

        def note(*values: Any) -> None:
            for own in filter(torch.is_tensor, parts_of(values)):
                fits = own.shape[:1] == (records,) and own.layout == torch.strided
                if fits and (bank := self._bank(own.shape[1:].numel(), own.device)) is not None:
                    np.fmax(best, as_numpy((_unit_rows(own).to(bank) @ bank.T).amax(dim=1)), out=best)

        def note_result(_: Any, given: Sequence[Any], result: Any) -> None:
            if not any(address(own) in tables for own in given):  # a table's own rows are no record's
                note(result)

        tables = {*map(address, self._tables)} - {0}
        with ExitStack() as hooks:
            for part in self._model.modules() if self._tables else ():
                if not is_script(part):
                    hooks.enter_context(part.register_forward_hook(note))
            note(*inputs)
            if self._tables and _has_graph(self._model):
                hooks.enter_context(operations(note_result))
            yield
        self._tables = [own for own in self._tables if own.shape[1:].numel() in self._banks]
        if self._tables:
            self.scores.append(best)

    def _bank(self, width: int, device: Any) -> Any:
        """The rows of all the tables of this width; None if there are none."""
        if width not in self._banks and (alike := [t for t in self._tables if t.shape[1:].numel() == width]):
            self._banks[width] = torch.cat([_unit_rows(own).to(device) for own in alike])
        return self._banks.get(width)


def _has_graph(model: Any) -> bool:
    """Whether any part is scripted, traced or exported, so that its layers are not called."""
    parts = () if model is None else model.modules()
    return any(is_script(own) or isinstance(own, torch.fx.GraphModule) for own in parts)


def _unit_rows(table: Any) -> Any:
    rows = table.detach().flatten(1).float()
    return functional.normalize(rows - rows.mean(dim=1, keepdim=True), dim=1)
