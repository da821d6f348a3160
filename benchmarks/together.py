"""Training and scoring 16 reference MLPs at once from a recipe, against a training function for each."""

import time

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from benchmarks.timing import print_table
from tailgate.frameworks.protocol import Pool
from tailgate.frameworks.registry import sets_for

MODELS, RECORDS, FEATURES = 16, 4000, 30
RECIPE = {"optimizer": "adam", "lr": 0.001, "epochs": 4, "batch_size": 64}


def mlp(width):
    return nn.Sequential(
        nn.Linear(FEATURES, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, 10)
    )


def function(width, batches):
    def fit(records, seed):
        model = mlp(width)
        optimizer = torch.optim.Adam(model.parameters(), RECIPE["lr"])
        for _ in range(RECIPE["epochs"]):
            for x, y in batches(*records):
                optimizer.zero_grad()
                nn.functional.cross_entropy(model(x), y).backward()
                optimizer.step()
        return model

    return fit


def sliced(x, y):
    return ((x[rows], y[rows]) for rows in torch.randperm(len(y)).split(RECIPE["batch_size"]))


def loaded(x, y):
    return DataLoader(TensorDataset(x, y), RECIPE["batch_size"], shuffle=True)


def seconds(width, train, models=MODELS):
    x, y, half = torch.randn(RECORDS, FEATURES), torch.randint(10, (RECORDS,)), RECORDS // 2
    sets = sets_for(mlp(width), [(x[:half], y[:half]), (x[half:], y[half:])])
    sets.scores(sets.model)
    halves = [np.random.default_rng(seed).permutation(RECORDS)[:half] for seed in range(models)]
    start = time.process_time()
    list(sets.retraining(Pool([np.arange(half)] * 2, np.arange(RECORDS)), train).many(halves, range(models)))
    return time.process_time() - start


if __name__ == "__main__":
    torch.set_num_threads(1)
    seconds(8, RECIPE, 2)  # the first use of an optimiser imports much of torch
    rows = []
    for width in (32, 64, 128, 256):
        ours, *others = (
            seconds(width, t) for t in (RECIPE, function(width, loaded), function(width, sliced))
        )
        rows.append([width, f"{ours:.2f} s", *(f"{other:.2f} s ({other / ours:.1f}x)" for other in others)])
    print_table(["Width", "16 at once", "One by one, with a DataLoader", "One by one, slicing tensors"], rows)
