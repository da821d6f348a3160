"""A recipe's records as vectors: a table's own columns, or the output of a frozen pretrained model."""

from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

from calibration.recipes import data
from calibration.recipes.recipe import Recipe
from calibration.recipes.synthetic import Labelled, repeated

_MINILM = "sentence-transformers/all-MiniLM-L6-v2"
_RESNET = "microsoft/resnet-18"
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_RESNET_SIDE = 64
_BATCH = 100


def vectors(recipe: Recipe, folder: Path) -> Labelled:
    """The pool's rows and labels."""
    if recipe.features is None:
        x, y = data.table(recipe.data, folder)
        if recipe.positive:
            y = np.isin(y, recipe.positive).astype(int)
        if recipe.rows_a_person > 1:
            people = recipe.pool // recipe.rows_a_person
            x, y = repeated(x[:people], y[:people], rows=recipe.rows_a_person, noise=recipe.visit_noise)
        return recipe.pooled(x), recipe.pooled(y)
    read, encode = (data.texts, _minilm) if recipe.features == "minilm" else (data.images, _resnet18)
    records, y = read(recipe.data, folder)
    with torch.no_grad():
        x = encode(recipe.pooled(records)).numpy()
    return (x - x.mean(0)) / x.std(), recipe.pooled(y)


def _minilm(texts: np.ndarray) -> torch.Tensor:
    from transformers import AutoModel, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(_MINILM)
    model = AutoModel.from_pretrained(_MINILM, use_safetensors=True)
    by_length = torch.tensor([len(text) for text in texts]).argsort()  # so that batches need little padding
    sums = []
    for rows in by_length.split(_BATCH):
        batch = tokenizer(texts[rows.numpy()].tolist(), padding=True, truncation=True, return_tensors="pt")
        states = model(**batch).last_hidden_state
        sums.append((states * batch["attention_mask"][..., None]).sum(1))
    return functional.normalize(torch.cat(sums))[by_length.argsort()]


def _resnet18(pixels: np.ndarray) -> torch.Tensor:
    from transformers import AutoModel

    model = AutoModel.from_pretrained(_RESNET, use_safetensors=True)
    mean, deviation = torch.tensor([_IMAGENET_MEAN, _IMAGENET_DEVIATION])[..., None, None]
    pooled = []
    for batch in torch.tensor(pixels).permute(0, 3, 1, 2).split(_BATCH):
        enlarged = functional.interpolate(batch / 255, _RESNET_SIDE, mode="bilinear")
        pooled.append(model((enlarged - mean) / deviation).pooler_output.flatten(1))
    return torch.cat(pooled)
