"""The rows of an array, a data frame, a sparse matrix or a list of texts: taking, joining and surveying."""

import re
import zlib
from collections.abc import Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from tailgate.errors import import_extra
from tailgate.frameworks.survey import Digests, Inputs, Survey, digest, joined, row_digests
from tailgate.membership.losses import Floats, Ints

_CELLS_AT_ONCE = 1 << 22
_WIDEST_DENSE = 1024
_SPARSE_CELLS = 16  # of a wider sparse row, this many cells stand for its columns
_PHRASE = 3  # a column with more words than this in each cell is free text
_WORD = re.compile(r"\w+")


def take(x: Any, rows: Any) -> Any:
    """Return these rows of `x`, given by position or as a slice, in the form of `x`."""
    if isinstance(x, list | tuple):
        return list(x[rows]) if isinstance(rows, slice) else [x[row] for row in rows]
    return x.iloc[rows] if hasattr(x, "iloc") else x[rows]


def stacked(xs: Sequence[Any]) -> Any:
    """Return the rows of one or two tables as one table."""
    if len(xs) == 1:
        return xs[0]
    if scipy.sparse.issparse(xs[0]):
        return scipy.sparse.vstack(xs, format="csr")
    if hasattr(xs[0], "iloc"):
        whole = import_extra("pandas", extra="sklearn").concat(xs, ignore_index=True)
        if hasattr(whole, "columns"):  # columns with different categories come out as plain objects
            whole = whole.astype(dict.fromkeys(xs[0].select_dtypes("category"), "category"))
        return whole
    if hasattr(xs[0], "vstack"):  # Polars
        return xs[0].vstack(xs[1])
    return xs[0] + xs[1] if isinstance(xs[0], list) else np.concatenate(xs)


def survey_of(x: Any, y: NDArray[Any]) -> Survey:
    """Return the survey of one set."""
    survey, sparse = Survey(len(y)), scipy.sparse.issparse(x)
    width = x.nnz // len(y) if sparse else int(np.prod(getattr(x, "shape", ())[1:]))
    step = max(1, _CELLS_AT_ONCE // max(width, 1))
    for start in range(0, len(y), step):
        rows = slice(start, start + step)
        labels, _ = as_cells(y[rows])
        if sparse:
            some = scipy.sparse.csr_array(x[rows], dtype=np.float64, copy=True)
            some.sum_duplicates()
            some.eliminate_zeros()
            digests, describe = _sparse_digests(some), partial(_describe_sparse, some, labels)
        else:
            cells, texts = as_cells(take(x, rows))
            digests, describe = _digests(cells), partial(_describe, cells, texts, labels)
        survey.add(joined([digests, _digests(labels)]), describe)
    return survey


def as_cells(x: Any) -> tuple[Floats, dict[int, list[str]]]:
    """Return a number for every cell, and the text of each column that is not numeric."""
    if hasattr(x, "columns"):
        columns = [np.asarray(x[name]) for name in x.columns]
    else:
        if isinstance(x, list) and not isinstance(x[0], list | tuple | np.ndarray):
            x = np.array(x, dtype=object)  # as an array of strings, each would be as wide as the longest
        table = np.asarray(x).reshape(len(x), -1)
        if table.dtype.kind in "biuf":
            return table.astype(np.float64, copy=False), {}
        columns = list(table.T)
    cells, texts = np.empty((len(x), len(columns))), {}
    for place, column in enumerate(columns):
        if column.dtype.kind in "biufmM":
            cells[:, place] = column.astype(np.float64)
            continue
        values = column.tolist()
        spelt = list(map(str, values))
        numbers = {text: _number(value) for text, value in dict(zip(spelt, values, strict=True)).items()}
        codes = {text: _code(text) if number is None else number for text, number in numbers.items()}
        cells[:, place] = list(map(codes.__getitem__, spelt))
        texts[place] = [text if numbers[text] is None else "" for text in spelt]
    return cells, texts


def _number(value: Any) -> float | None:
    """A number is one whatever else its column holds, so that both sets read alike."""
    try:
        return float(value)
    except (TypeError, ValueError, OverflowError):
        return None


def _code(text: str, column: int = 0) -> int:
    return zlib.crc32(text.encode(errors="replace"), column)


def _digests(cells: Floats) -> Digests:
    # Equal numbers must have equal bytes, which -0.0 and the many kinds of NaN do not.
    cells = cells + 0.0
    cells[np.isnan(cells)] = np.nan
    if cells.shape[1] > 1:
        return row_digests(cells)
    values, places = np.unique(cells[:, 0], return_inverse=True)  # labels have few values
    return row_digests(values)[places]


def _describe(cells: Floats, texts: dict[int, list[str]], labels: Floats, rows: Ints) -> Inputs:
    words: list[list[int]] = [[] for _ in rows] if texts else []
    free_text = False
    for place, column in texts.items():
        distinct = {column[row] for row in rows}
        found = {text: [_code(word, place) for word in _WORD.findall(text)] for text in distinct}
        free_text |= len(found) > len(rows) / 4 and sum(map(len, found.values())) > _PHRASE * len(found)
        for own, row in zip(words, rows, strict=True):
            own += found[column[row]]
    arrays = [np.array(own, dtype=np.int64) for own in words] or [np.empty(0, np.int64)] * len(rows)
    table = np.hstack([cells[rows, :: -(-cells.shape[1] // _WIDEST_DENSE)], labels[rows]])
    return Inputs(np.empty((len(rows), 0)), arrays, table, cells.shape[1:], free_text)


def _sparse_digests(x: Any) -> Digests:
    cells = np.column_stack([x.indices, x.data])
    return digest(cells[start:end] for start, end in pairwise(x.indptr.tolist()))


def _describe_sparse(x: Any, labels: Floats, rows: Ints) -> Inputs:
    some = x[rows]
    if x.shape[1] <= _WIDEST_DENSE:
        return _describe(some.toarray(), {}, labels[rows], np.arange(len(rows)))
    words = np.split(some.indices.astype(np.int64), some.indptr[1:-1])
    first = np.zeros((len(rows), 2, _SPARSE_CELLS))
    for cells, own, values in zip(first, words, np.split(some.data, some.indptr[1:-1]), strict=True):
        cells[:, : len(own)] = own[:_SPARSE_CELLS], values[:_SPARSE_CELLS]
    numbers = some.sum(axis=1)[:, None]
    return Inputs(numbers, words, np.hstack([first.reshape(len(rows), -1), labels[rows]]), x.shape[1:])
