"""Train recipes and add their set-ups to the zoo: `python -m calibration.add RECIPE --data FOLDER`."""

import argparse
import difflib
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from msgspec.structs import replace

from calibration import zoo
from calibration.recipes import classifiers, estimators, language, pretrained, truth
from calibration.recipes.features import vectors
from calibration.recipes.recipe import MEASURED, PLANNED, Checkpoint, Recipe, read_recipes
from tailgate.errors import InputError, unknown
from tailgate.files.atomic import atomic_writer

TRAINERS = {
    arch: module for module in (classifiers, estimators, language, pretrained) for arch in module.FAMILIES
}

_HALVED_MODELS = 16


def setups(recipe: Recipe, data: Path, matrices: Path | None = None) -> Iterator[zoo.Setup]:
    """Train a recipe on complementary halves of its pool, and measure it at each of its stops.

    With `matrices`, each stop's signals are saved in that folder, for `calibration.pooled.summaries`.
    """
    if recipe.arch not in TRAINERS:
        raise unknown("arch", recipe.arch, sorted(TRAINERS))
    trainer = TRAINERS[recipe.arch]
    family = "finetuned_language" if recipe.pretrain else trainer.FAMILIES[recipe.arch]
    torch.manual_seed(recipe.seed)
    for checkpoint in trainer.train(recipe, recipe.halves(), data):
        if matrices:
            _save_matrices(recipe, checkpoint, data, matrices)
        yield truth.measure(recipe, checkpoint, family=family)


def _save_matrices(recipe: Recipe, checkpoint: Checkpoint, data: Path, folder: Path) -> None:
    arrays = {"signal": checkpoint.signal.astype(np.float32), "member": checkpoint.member}
    if recipe.arch in estimators.FAMILIES:
        # Half of the pool stands for one model's members, on which references are trained alone.
        halved = replace(recipe, pool=recipe.pool // 2, models=_HALVED_MODELS)
        (half,) = estimators.train(halved, halved.halves(), data)
        arrays |= {"half_signal": half.signal.astype(np.float32), "half_member": half.member}
        arrays["labels"] = vectors(recipe, data)[1]
    with atomic_writer(folder / f"{checkpoint.name(recipe)}.npz") as file:
        np.savez(file, allow_pickle=False, **arrays)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command. Each set-up is saved as soon as it is measured."""
    parser = argparse.ArgumentParser(
        prog="python -m calibration.add", description=__doc__.split(":")[0] + "."
    )
    parser.add_argument("names", nargs="+", metavar="RECIPE", help="a name in recipes.jsonl or missing.jsonl")
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER", help="holds the data files")
    parser.add_argument(
        "--recipes", type=Path, metavar="FILE", help="take the recipes from this file instead"
    )
    parser.add_argument("--zoo", type=Path, default=zoo.FOLDER, metavar="FOLDER", help="write here instead")
    parser.add_argument(
        "--matrices", type=Path, metavar="FOLDER", help="also keep every model's signals here"
    )
    given = parser.parse_args(arguments)
    try:
        recipes = read_recipes(given.recipes) if given.recipes else read_recipes(PLANNED, MEASURED)
        for name in given.names:
            if name not in recipes:
                nearest = ", ".join(difflib.get_close_matches(name, recipes, cutoff=0)) or "none"
                raise InputError(f"unknown recipe {name!r}. Nearest: {nearest}.")
        for name in given.names:
            for setup in setups(recipes[name], given.data, given.matrices):
                if recipes[name].rows_a_person == 1:  # a prediction knows nothing of people
                    zoo.save(setup, given.zoo)
                print(f"{setup.name}: TPR {setup.tpr(0.001):.4f} at FPR 0.001", flush=True)
    except (InputError, OSError) as error:
        parser.exit(2, f"error: {error}\n")


if __name__ == "__main__":
    main()
