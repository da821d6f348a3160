"""Reading Parquet."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tailgate.errors import InputError, import_extra
from tailgate.files.lines import BLOCK_BYTES
from tailgate.files.opening import check_size, reading

PARQUET_SUFFIXES = (".parquet", ".pq")


@contextmanager
def open_parquet(path: Path, *, limit: int | None = None) -> Iterator[Any]:
    """Open a file that unpacks to at most `limit` bytes, as pyarrow's ParquetFile."""
    arrow, parquet = (import_extra(name, extra="parquet") for name in ("pyarrow", "pyarrow.parquet"))
    with reading(path), path.open("rb") as raw:
        try:
            file = parquet.ParquetFile(raw, buffer_size=BLOCK_BYTES)
            groups = [file.metadata.row_group(group) for group in range(file.num_row_groups)]
            cells = sum(g.column(c).num_values for g in groups for c in range(g.num_columns))
            check_size(path, max(8 * cells, sum(group.total_byte_size for group in groups)), limit)
            yield file
        except MemoryError:
            raise
        except (arrow.ArrowException, OSError):
            raise InputError(f"{path}: is damaged, or is not Parquet. Write it again.") from None


def arrow_values(column: Any) -> list[Any]:
    """Return an Arrow column as Python values, with times as text and maps as dictionaries."""
    kind = str(column.type)
    if kind.startswith(("time", "date", "duration")):
        column = column.cast("string")
    values: list[Any] = column.to_pylist()
    return [value and dict(value) for value in values] if kind.startswith("map") else values
