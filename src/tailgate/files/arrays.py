"""Reading named arrays from NumPy, safetensors and PyTorch files, without running anything in them."""

import math
import pickle
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, Literal
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray

from tailgate.errors import InputError, import_extra
from tailgate.files.opening import reading

Arrays = dict[str, NDArray[Any]]

ARRAY_SUFFIXES = (".npy", ".npz", ".safetensors", ".pt", ".pth")
MOST_UNPACKED_BYTES = 1 << 30
UNNAMED = "values"


def read_arrays(path: Path, *, memory_map: bool = False) -> Arrays:
    """Every array in a file, by name; a lone array is named `values`.

    With `memory_map`, the arrays of a `.npy` or an uncompressed `.npz` stay on disk until they are used.
    """
    suffix = path.suffix.lower()
    with reading(path):
        if suffix == ".npy":
            with _expecting(path, "numpy.save"), path.open("rb") as file:
                return {UNNAMED: _mapped(path, file, path.stat().st_size, memory_map)}
        if suffix == ".npz":
            with _expecting(path, "numpy.savez"):
                return _read_npz(path, memory_map)
        if suffix == ".safetensors":
            return _read_safetensors(path)
        if suffix in (".pt", ".pth"):
            return _read_torch(path)
    raise InputError(f"{path}: is not a file of arrays. Give one of {', '.join(ARRAY_SUFFIXES)}.")


@contextmanager
def _expecting(path: Path, writer: str, *errors: type[Exception]) -> Iterator[None]:
    damage = (ValueError, RuntimeError, EOFError, BadZipFile, struct.error, zlib.error, TokenError)
    try:
        yield
    except InputError:
        raise
    except damage + errors:
        raise InputError(
            f"{path}: is damaged, or holds more than plain arrays (pickled objects are never loaded). "
            f"Save arrays of numbers again with {writer}, and any texts with `.astype(str)`."
        ) from None


def _header(file: IO[bytes], size: int) -> tuple[tuple[int, ...], Literal["C", "F"], np.dtype[Any]]:
    """The shape, order and type of the array that starts here and takes at most `size` bytes."""
    npy = np.lib.format
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran, dtype = read(file)
    if dtype.hasobject or math.prod(shape) * dtype.itemsize > size:
        raise ValueError("not a plain, whole array")
    return shape, "F" if fortran else "C", dtype


def _mapped(path: Path, file: IO[bytes], size: int, memory_map: bool) -> NDArray[Any]:
    shape, order, dtype = _header(file, size)
    count = math.prod(shape)
    if memory_map and shape and count:
        return np.memmap(path, dtype, "r", file.tell(), shape, order)
    return np.fromfile(path, dtype, count, offset=file.tell()).reshape(shape, order=order)


def _check_unpacked_size(path: Path, archive: zipfile.ZipFile) -> None:
    packed = (entry for entry in archive.infolist() if entry.compress_type != zipfile.ZIP_STORED)
    if sum(entry.file_size for entry in packed) > MOST_UNPACKED_BYTES:
        raise InputError(
            f"{path}: unpacks to more than {MOST_UNPACKED_BYTES >> 30} GB, the limit for a compressed file. "
            "Save it without compression."
        )


def _read_npz(path: Path, memory_map: bool) -> Arrays:
    arrays: Arrays = {}
    with path.open("rb") as raw, zipfile.ZipFile(raw) as archive:
        _check_unpacked_size(path, archive)
        for entry in archive.infolist():
            name = entry.filename.removesuffix(".npy")
            if entry.compress_type == zipfile.ZIP_STORED:
                # An entry's data follows a 30-byte header that ends with the lengths of two more fields.
                raw.seek(entry.header_offset + 26)
                raw.seek(sum(struct.unpack("<HH", raw.read(4))), 1)
                size = min(entry.file_size, path.stat().st_size)
                arrays[name] = _mapped(path, raw, size, memory_map)
                continue
            with archive.open(entry) as file:
                _header(file, entry.file_size)
                file.seek(0)
                arrays[name] = np.lib.format.read_array(file)
    return arrays


def _read_safetensors(path: Path) -> Arrays:
    safetensors = import_extra("safetensors", extra="safetensors")
    with _expecting(path, "safetensors, as floats or integers", safetensors.SafetensorError, TypeError):
        return {name: _from_bytes(**tensor) for name, tensor in safetensors.deserialize(path.read_bytes())}


def _from_bytes(*, dtype: str, shape: list[int], data: bytes) -> NDArray[Any]:
    if dtype == "BF16":  # NumPy lacks this type, which is the upper half of a float32
        return np.asarray(np.frombuffer(data, "<u2").astype("<u4") << 16).view("<f4").reshape(shape)
    code = "?" if dtype == "BOOL" else f"<{dtype[0].lower()}{int(dtype[1:]) // 8}"
    return np.frombuffer(data, code).reshape(shape)


def _read_torch(path: Path) -> Arrays:
    torch = import_extra("torch", extra="torch")
    with _expecting(path, "torch.save", pickle.UnpicklingError, TypeError):
        with zipfile.ZipFile(path) as archive:
            _check_unpacked_size(path, archive)
        saved = torch.load(path, map_location="cpu", weights_only=True)

        def kinds(value: Any) -> set[Any]:
            """The types and row shapes in a sequence of tensors. Batches of one thing have just one."""
            is_sequence = isinstance(value, list | tuple) and all(map(torch.is_tensor, value))
            return {(tensor.dtype, tensor.shape[1:]) for tensor in value} if is_sequence else set()

        def array(value: Any) -> NDArray[Any]:
            if len(kinds(value)) == 1:
                value = torch.cat(torch.atleast_1d(value))
            if torch.is_tensor(value):
                return np.asarray((value.double() if value.is_floating_point() else value).detach())
            return np.asarray(value)

        if len(kinds(saved)) > 1:
            saved = {f"{UNNAMED}_{position}": tensor for position, tensor in enumerate(saved)}
        named = saved if isinstance(saved, dict) else {UNNAMED: saved}
        return {str(name): array(value) for name, value in named.items()}
