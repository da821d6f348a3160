"""Records of several sets, joined into the form that the user gave the members in."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tailgate.errors import import_extra
from tailgate.frameworks.protocol import CannotRetrain, derives_from
from tailgate.frameworks.torch.sources import Source, is_columns
from tailgate.membership.losses import Ints


def joined_records(sources: Sequence[Source], rows: Sequence[Ints]) -> Any:
    """Return these rows of each source as a pair of arrays, a list, a data set or a loader."""
    kinds, sources, first = import_extra("torch.utils.data", extra="torch"), sources[: len(rows)], sources[0]
    given = [source.given for source in sources]
    if len({(source.is_loader, is_columns(source.given)) for source in sources}) > 1:
        raise CannotRetrain("`train` needs the members and the non-members in one form, such as two loaders.")
    if not first.is_loader:
        if all(type(own) is kinds.TensorDataset for own in given):
            return kinds.TensorDataset(*_joined([own.tensors for own in given], rows))
        if all(derives_from(own, "datasets", "Dataset") for own in given):
            chosen = [own.select(some) for own, some in zip(given, rows, strict=True)]
            return import_extra("datasets", extra="transformers").concatenate_datasets(chosen)
        if is_columns(first.given) or isinstance(first.given, list) or hasattr(first.given, "shape"):
            return _joined(given, rows, columns=is_columns(first.given))
        parts = [kinds.Subset(own, some.tolist()) for own, some in zip(given, rows, strict=True)]
    else:
        parts = [source.subset(some).dataset() for source, some in zip(sources, rows, strict=True)]
    records = kinds.Subset(kinds.ConcatDataset(parts), range(sum(map(len, parts))))
    return first.loader_of(records) if first.is_loader else records


def _joined(sets: Sequence[Any], rows: Sequence[Ints], *, columns: bool = True) -> Any:
    first = sets[0]
    if isinstance(first, Mapping):
        return {name: _joined([own[name] for own in sets], rows, columns=False) for name in first}
    if isinstance(first, tuple) or (columns and isinstance(first, list)):
        return tuple(_joined(parts, rows, columns=False) for parts in zip(*sets, strict=True))
    pairs = list(zip(sets, rows, strict=True))
    if hasattr(first, "iloc"):
        return import_extra("pandas", extra="torch").concat([own.iloc[some] for own, some in pairs])
    if hasattr(first, "toarray"):
        return import_extra("scipy.sparse", extra="torch").vstack([own.tocsr()[some] for own, some in pairs])
    if derives_from(first, "torch", "Tensor"):
        torch = import_extra("torch", extra="torch")
        return torch.cat([torch.as_tensor(own[some]).to(first) for own, some in pairs])
    if hasattr(first, "shape"):
        return np.concatenate([np.asarray(own)[some] for own, some in pairs])
    return [own[row] for own, some in pairs for row in some]
