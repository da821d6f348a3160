"""The data sets, each in one fixed order. calibration/README.md lists their files and credits."""

import gzip
import lzma
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from PIL import Image
from sklearn.feature_extraction.text import TfidfVectorizer

from calibration.recipes.synthetic import TABLES, Labelled
from tailgate.errors import InputError

IMAGES = ("cifar10", "cifar100", "mnist", "fashion")
TEXTS = ("agnews", "banking77", "sms")

_R_TABLES = {  # file, label column
    "dna": ("DNA", "Class"),
    "income": ("income", "INCOME"),
    "insurance": ("ticdata", "CARAVAN"),
    "letter": ("LetterRecognition", "lettr"),
    "satellite": ("Satellite", "classes"),
    "shuttle": ("Shuttle", "Class"),
    "spam": ("spam", "type"),
}
_SIDE, _TILES_A_ROW = 32, 250


def images(name: str, folder: Path) -> Labelled:
    """Pixels from 0 to 255, [records, 32, 32, channels], and classes."""
    if name == "fashion":
        pixels, labels = (
            np.frombuffer(gzip.decompress(_file(folder, file).read_bytes()), np.uint8, offset=header)
            for file, header in (("train-images-idx3-ubyte.gz", 16), ("train-labels-idx1-ubyte.gz", 8))
        )
        return np.pad(pixels.reshape(-1, 28, 28, 1), ((0, 0), (2, 2), (2, 2), (0, 0))), labels.astype(int)
    sheet = np.atleast_3d(np.asarray(Image.open(_file(folder, f"{name}.[jp][pn]g"))))
    channels = sheet.shape[2]
    tiles = sheet.reshape(-1, _SIDE, _TILES_A_ROW, _SIDE, channels).swapaxes(1, 2)
    return tiles.reshape(-1, _SIDE, _SIDE, channels), np.load(_file(folder, f"{name}_y.npz"))["y"].astype(int)


def texts(name: str, folder: Path) -> Labelled:
    """Short texts and their classes."""
    if name == "agnews":
        rows = _shuffled(_csv(folder, "agnews"))
        text, label = rows[1] + " " + rows[2], rows[0]
    elif name == "banking77":
        rows = _shuffled(_csv(folder, "banking77", header=0))
        text, label = rows["text"], rows["category"]
    else:
        rows = _shuffled(pd.read_csv(_file(folder, f"{name}.tsv"), sep="\t", header=None, quoting=3))
        text, label = rows[1], rows[0]
    return text.to_numpy(), _classes(label)


def corpus(name: str, folder: Path) -> str:
    """Running text. `python` is the source of the installed PyTorch."""
    if name == "python":
        files = sorted(Path(torch.__file__).parent.glob("[dno]*/**/*.py"))
        return " ".join(word for file in files for word in file.read_text("utf-8").split())[:7_000_000]
    return lzma.decompress(_file(folder, f"{name}.txt.xz").read_bytes()).decode()


@cache
def table(name: str, folder: Path) -> Labelled:
    """Any data set as rows of numbers, with classes or, for regression, real targets."""
    if name in TABLES:
        return TABLES[name]()
    if name == "baskets":
        return _baskets()
    if name in TEXTS:
        text, labels = texts(name, folder)
        return 10 * TfidfVectorizer(max_features=2000, dtype=np.float32).fit_transform(text).toarray(), labels
    if name in IMAGES:
        pixels, labels = images(name, folder)
        return pixels.reshape(len(pixels), 8, 4, 8, 4, -1).mean((2, 4)).reshape(len(pixels), -1) / 255, labels
    rows, labels = _frame(name, folder)
    x = pd.get_dummies(rows).to_numpy(float)
    return (x - x.mean(0)) / x.std(0).clip(0.2), labels


def _frame(name: str, folder: Path) -> tuple[pd.DataFrame, NDArray[Any]]:
    if name in _R_TABLES:
        import rdata

        stem, label = _R_TABLES[name]
        with warnings.catch_warnings(action="ignore"):  # the files name no encoding, and are ASCII
            rows = _shuffled(rdata.read_rda(_file(folder, f"{stem}.rda"))[stem])
        return rows, _classes(rows.pop(label))
    if name == "pollution":
        rows = _shuffled(_csv(folder, name, header=0).dropna().drop(columns="No"))
        return rows, np.log1p(rows.pop("pm2.5").to_numpy())
    parts = ["adult-train", "adult-test"] if name == "adult" else [name]
    rows = _shuffled(pd.concat([_csv(folder, part) for part in parts]))
    last = rows.pop(rows.columns[-1])
    if name == "abalone":
        return rows, np.log(last.to_numpy(float))
    if name == "winequality-white":
        last = last.clip(4, 8)  # the rarer grades would be missing from some halves
    classes = _classes(last.astype(str).str.strip(" ."))
    if rows.empty or rows.isna().any(axis=None) or np.bincount(classes).min() < 2:
        raise InputError(
            f"{folder / name}.csv: needs commas between its columns, no header, no empty cell, "
            "and in its last column classes that each occur more than once."
        )
    return rows, classes


def _baskets() -> Labelled:
    """Synthetic shopping baskets: 600 binary features in 100 k-means classes."""
    generator = torch.Generator().manual_seed(0)
    tastes, goods, noise = (
        torch.randn(shape, generator=generator) for shape in ((50_000, 24), (24, 600), (50_000, 600))
    )
    x = (tastes @ goods + 4 * noise > 4).float()
    centres = x[:100]
    for _ in range(20):
        y = torch.cdist(x, centres).argmin(1)
        assigned = torch.nn.functional.one_hot(y, 100).float()
        centres = assigned.T @ x / assigned.sum(0).clamp_min(1)[:, None]
    return (x - x.mean(0)).numpy(), y.numpy()


def _file(folder: Path, *patterns: str) -> Path:
    for pattern in patterns:
        for path in sorted(folder.glob(pattern)):
            return path
    raise InputError(
        f"{folder} holds no {' or '.join(patterns)}. calibration/README.md lists the data files."
    )


def _csv(folder: Path, stem: str, header: int | None = None) -> pd.DataFrame:
    return pd.read_csv(_file(folder, f"{stem}.csv", f"{stem}.csv.xz"), header=header)


def _shuffled(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.sample(frac=1, random_state=0)


def _classes(labels: pd.Series) -> NDArray[np.intp]:
    return np.unique(labels.to_numpy(), return_inverse=True)[1]
