import gzip
import json
import lzma

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.stats import norm
from sklearn.datasets import load_digits

from calibration import add, zoo
from calibration.pooled import summaries
from calibration.recipes import classifiers, data, estimators, language, networks, pretrained, truth
from calibration.recipes.recipe import MEASURED, PLANNED, Checkpoint, Recipe, read_recipes
from tailgate.errors import InputError
from tailgate.membership.losses import losses_from_signals
from tests.frameworks.scores import text_scores


def recipe(**fields):
    return Recipe(**{"name": "trial", "data": "digits", "pool": 200, "seed": 0, "models": 6} | fields)


def halves(models, records):
    random = np.random.default_rng(0)
    first = [random.permutation(records) < records // 2 for _ in range(models // 2)]
    return np.array([side for half in first for side in (half, ~half)])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """scikit-learn's digits as a table, a sheet and idx files, and random text."""
    folder, digits = tmp_path_factory.mktemp("data"), load_digits()
    np.savetxt(folder / "digits.csv", np.c_[digits.data, digits.target], fmt="%d", delimiter=",")
    np.savetxt(folder / "abalone.csv", np.c_[digits.data, digits.target + 1], fmt="%d", delimiter=",")
    tiles = (digits.images[:250] * 15).repeat(4, 1).repeat(4, 2).astype(np.uint8)
    Image.fromarray(np.hstack(tiles)).save(folder / "mnist.png")
    np.savez(folder / "mnist_y.npz", y=digits.target[:250])
    pixels, labels = tiles[:, 2:30, 2:30].tobytes(), digits.target[:250].astype(np.uint8).tobytes()
    (folder / "train-images-idx3-ubyte.gz").write_bytes(gzip.compress(bytes(16) + pixels))
    (folder / "train-labels-idx1-ubyte.gz").write_bytes(gzip.compress(bytes(8) + labels))
    for seed, name in enumerate(("brown", "abc")):
        letters = np.random.default_rng(seed).choice(list("abcdefgh  "), 4000)
        (folder / f"{name}.txt.xz").write_bytes(lzma.compress("".join(letters).encode()))
    lines = (
        f"{('ham', 'spam')[n % 2]}\t{n} {('see you at home', 'win a cash prize')[n % 2]}\n"
        for n in range(120)
    )
    (folder / "sms.tsv").write_text("".join(lines))
    return folder


def test_the_zoo_holds_every_stop_of_every_measured_recipe_and_nothing_else():
    recipes, planned, setups = read_recipes(MEASURED), read_recipes(PLANNED), zoo.load()
    assert {setup.row["recipe"] for setup in setups} == {
        name for name, each in recipes.items() if each.rows_a_person == 1
    }
    assert not set(planned) & set(recipes)
    assert {each.arch for each in (recipes | planned).values()} <= set(add.TRAINERS)
    for setup in setups:
        own = recipes[setup.row["recipe"]]
        assert (int(setup.row["records"]), int(setup.row["references"])) == (own.pool, own.models - 2)
        assert not setup.row["epoch"] or own.stops_at(int(float(setup.row["epoch"])))
        for fpr in zoo.FPRS:
            assert setup.tpr(fpr) == max(setup.tpr(fpr, attack) for attack in truth.ATTACKS)


def test_attacks_match_a_record_by_record_oracle():
    member, random = halves(10, 300), np.random.default_rng(1)
    signal = random.normal(size=300) + random.normal(size=member.shape) + member
    loss, base = losses_from_signals(signal), random.random(300)
    found = truth.attack_tprs(Checkpoint(member=member, signal=signal, loss=loss, base_loss=base))

    for target, others, pair in ((0, range(2, 10), [2, 3]), (9, range(8), [0, 1])):
        inside, outside = (
            np.array([[signal[k, i] for k in others if member[k, i] == side] for i in range(300)])
            for side in (True, False)
        )
        own, chance = signal[target], np.exp(-loss)
        pooled_in, pooled_out = inside.var(1).mean() ** 0.5, outside.var(1).mean() ** 0.5
        scores = {
            "lira": norm.logpdf(own, inside.mean(1), inside.std(1))
            - norm.logpdf(own, outside.mean(1), outside.std(1)),
            "lira_fixed": norm.logpdf(own, inside.mean(1), pooled_in)
            - norm.logpdf(own, outside.mean(1), pooled_out),
            "lira_offline": (own - outside.mean(1)) / outside.std(1),
            "rmia64": chance[target] / chance[others].mean(0),
            "rmia2": chance[target] / chance[pair].mean(0),
            "loss": -loss[target],
            "base": base - loss[target],
        }
        assert set(found) == set(scores)
        for attack, score in scores.items():
            thresholds = np.sort(score[~member[target]])[::-1][[0, 0, 1, 15]]
            expected = [(score[member[target]] > threshold).mean() for threshold in thresholds]
            assert found[attack][target].tolist() == expected, attack


def test_the_strongest_attack_nears_the_closed_form_for_a_shift_of_the_mean():
    member = halves(66, 1000)
    signal = np.random.default_rng(2).normal(size=member.shape) + 2 * member
    checkpoint = Checkpoint(member=member, signal=signal, loss=losses_from_signals(signal))
    setup = truth.measure(recipe(arch="mlp"), checkpoint, family="dense")
    assert setup.tpr(0.1) == pytest.approx(norm.cdf(2 + norm.ppf(0.1)), abs=0.02)


def test_a_diverged_model_is_refused():
    nan = np.full((6, 200), np.nan)
    with pytest.raises(InputError, match="diverged"):
        truth.measure(
            recipe(arch="mlp"), Checkpoint(member=halves(6, 200), signal=nan, loss=nan), family="dense"
        )


def test_the_command_adds_a_set_up_for_each_stop_and_repeats_itself(folder, tmp_path):
    line = {"recipe": "mine", "data": "digits", "arch": "mlp", "pool": 200, "seed": 1, "models": 6}
    (tmp_path / "mine.jsonl").write_text(json.dumps(line | {"epochs": 30, "stops": [2], "lr": 0.02}))
    command = ["mine", "--data", str(folder), "--recipes", str(tmp_path / "mine.jsonl")]
    add.main([*command, "--zoo", str(tmp_path / "zoo")])
    early, late = zoo.load(tmp_path / "zoo")
    assert (early.name, late.name) == ("mine-e2", "mine-e30")
    assert late.tpr(0.1) > early.tpr(0.1)
    assert float(late.row["member_acc"]) > float(late.row["non_member_acc"]) > 0.6
    assert set(late.row) <= set(zoo.load()[0].row)
    last_traced = late.extras["trace_loss"][-1, ~late.extras["trace_member"]]
    assert np.sort(last_traced) == pytest.approx(late.non_members[0], rel=2e-3, abs=1e-6)

    add.main([*command, "--zoo", str(tmp_path / "zoo")])
    assert [setup.row for setup in zoo.load(tmp_path / "zoo")] == [early.row, late.row]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"recipe": "mien"}, "unknown recipe 'mine'. Nearest: mien"),
        ({"recipe": "../mine"}, "line 1"),
        ({"arch": "forrest"}, "Did you mean 'forest'"),
        ({"data": "absent"}, "holds no absent.csv"),
        ({"pool": 5000}, "digits has 1,797 records"),
        ({"pool": 201}, "multiple of 2"),
        ({"epocs": 3}, "unknown field `epocs`"),
    ],
)
def test_a_bad_recipe_is_named_and_writes_nothing(folder, tmp_path, capsys, change, message):
    line = {"recipe": "mine", "data": "digits", "arch": "tree", "pool": 200, "seed": 1} | change
    (tmp_path / "mine.jsonl").write_text(json.dumps(line))
    with pytest.raises(SystemExit, match="2"):
        add.main(["mine", f"--data={folder}", f"--recipes={tmp_path}/mine.jsonl", f"--zoo={tmp_path}/zoo"])
    assert message in capsys.readouterr().err
    assert not (tmp_path / "zoo").exists()


def test_matrices_keep_people_together_and_can_be_summarised(tmp_path):
    line = {"recipe": "mine", "data": "linear", "arch": "tree", "pool": 400, "seed": 1, "models": 6}
    (tmp_path / "mine.jsonl").write_text(json.dumps(line | {"rows_a_person": 4}))
    add.main(
        [
            "mine",
            "--data=.",
            f"--recipes={tmp_path}/mine.jsonl",
            f"--zoo={tmp_path}/zoo",
            f"--matrices={tmp_path}",
        ]
    )
    with np.load(tmp_path / "mine.npz") as file:
        matrices = dict(file, people=np.arange(400) // 4)
    assert (matrices["member"] == matrices["member"][:, ::4].repeat(4, axis=1)).all()
    assert (matrices["half_signal"].shape, (tmp_path / "zoo").exists()) == ((16, 200), False)
    assert {row["scope"] for row in summaries.summarise(matrices, "cross_entropy")} >= {"all", "people"}


@pytest.mark.parametrize("arch", estimators.FAMILIES)
def test_every_estimator_fits_its_members_best(folder, arch):
    few = {"n_estimators": 5}
    params = {"max_iter": 30 if "mlp" in arch else 3} if arch.startswith(("boosting", "sk_mlp")) else {}
    params |= few if arch.startswith(("forest", "extra_trees", "lightgbm", "xgboost")) else {}
    own = recipe(arch=arch, data="abalone" if arch.endswith("_reg") else "digits", params=params)
    (found,) = estimators.train(own, halves(2, 200), folder)
    assert np.isfinite(found.signal).all()
    assert found.loss[found.member].mean() < found.loss[~found.member].mean()


@pytest.mark.parametrize(
    "fields",
    [
        {"arch": "linear", "label_noise": 0.1},
        {"arch": "lenet", "width": 4, "augment": True},
        {"arch": "vgg", "width": 4, "opt": "sgd", "data": "fashion"},
        {"arch": "resnet", "width": 4, "smoothing": 0.1},
        {"arch": "vit", "width": 32, "depth": 1},
    ],
    ids=lambda fields: fields["arch"],
)
def test_stacked_networks_learn_without_seeing_each_others_records(folder, fields):
    own = recipe(
        **{"data": "mnist", "pool": 100, "models": 2, "epochs": 3, "batch": 17, "lr": 0.005} | fields
    )

    def trained(member):
        torch.manual_seed(0)
        (checkpoint,) = classifiers.train(own, member, folder)
        return checkpoint

    member = halves(4, 100)
    one, other = trained(member[[0, 1]]), trained(member[[0, 2]])
    assert one.traces[-1][one.member].mean() < one.traces[0][one.member].mean()
    assert one.signal[0] == pytest.approx(other.signal[0], abs=1e-4)
    assert one.signal[1] != pytest.approx(other.signal[1], abs=1e-4)


def test_relax_loss_holds_the_members_loss_at_alpha(folder):
    def members_loss(alpha):
        torch.manual_seed(0)
        own = recipe(arch="mlp", models=2, epochs=30, batch=50, lr=0.01, relax=alpha)
        (checkpoint,) = classifiers.train(own, halves(2, 200), folder)
        return checkpoint.loss[checkpoint.member].mean()

    assert members_loss(0.0) < 0.05
    assert members_loss(0.8) == pytest.approx(0.8, abs=0.1)


def test_relax_loss_flattens_only_misclassified_records_below_alpha():
    logits, labels = torch.tensor([[[0.6, 0.3, 0.1], [0.2, 0.7, 0.1]]]).log(), torch.tensor([[0, 0]])
    mean = -(np.log(0.6) + np.log(0.2)) / 2
    to_flat = -(0.2 * np.log(0.2) + 0.4 * np.log(0.7) + 0.4 * np.log(0.1))
    for alpha, flatten, expected in ((0.5, True, mean), (2, False, 2 - mean), (2, True, to_flat / 2 - mean)):
        found = classifiers.relax_loss(logits, labels, alpha=alpha, flatten=flatten)
        assert found.item() == pytest.approx(expected, abs=1e-6)


def test_a_gpt_cannot_see_the_token_that_it_predicts():
    torch.manual_seed(0)
    model = networks.GPT(1, 32, 1, 1)
    continuations = torch.stack([torch.full((networks.VOCABULARY,), 7), torch.arange(networks.VOCABULARY)], 1)
    assert model(continuations[None]).neg().exp().sum().item() == pytest.approx(1, abs=1e-4)


def test_a_fine_tuned_gpt_keeps_its_base_models_losses(folder, monkeypatch):
    monkeypatch.setattr(language, "PRETRAINING_STEPS", 1)
    own = recipe(
        arch="gpt", data="brown", pretrain="abc", width=32, depth=1, length=4, pool=100, epochs=4, lr=0.01
    )
    (setup,) = add.setups(own, folder)
    gain = setup.extras["record_base_loss"] - setup.extras["record_loss"]
    member = setup.extras["record_member"]
    assert setup.row["family"] == "finetuned_language"
    assert gain[member].mean() > gain[~member].mean() + 0.5
    assert setup.tpr(0.1, "base") > 0.5


def test_fine_tuning_a_transformers_model_starts_from_its_own_losses(folder, tmp_path, monkeypatch):
    from transformers import GPT2Config, GPT2LMHeadModel, GPT2Tokenizer

    texts = data.texts("sms", folder)[0][:20].tolist()
    tokenizer = GPT2Tokenizer().train_new_from_iterator(texts, 400, show_progress=False)
    torch.manual_seed(0)
    model = GPT2LMHeadModel(
        GPT2Config(vocab_size=400, n_embd=8, n_layer=1, n_head=1, initializer_range=0.3)
    ).eval()
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    monkeypatch.setattr(pretrained, "MODEL", str(tmp_path))
    own = recipe(arch="distilgpt2", data="sms", length=4, pool=20, epochs=2, batch=5, lr=0.05)
    (found,) = pretrained.train(own, halves(2, 20), folder)
    expected = text_scores(model, tokenizer, texts).losses
    assert found.base_loss == pytest.approx(expected, abs=0.02)
    assert found.loss[found.member].mean() < found.base_loss.mean() - 0.1


def test_both_image_formats_give_the_same_tiles(folder):
    (sheet, labels), (idx, idx_labels) = data.images("mnist", folder), data.images("fashion", folder)
    assert (sheet[:, 2:30, 2:30] == idx[:, 2:30, 2:30]).all()
    assert labels.tolist() == idx_labels.tolist()
    assert data.table("mnist", folder)[0] == pytest.approx(load_digits().data[:250] * 15 / 255)


@pytest.mark.parametrize("text", ["a,b,label\n1,2,x\n3,4,x\n", "1;2;x\n1;2;x\n", "1,,x\n3,4,x\n"])
def test_a_table_with_a_header_semicolons_or_gaps_is_refused(tmp_path, text):
    (tmp_path / "mine.csv").write_text(text)
    with pytest.raises(InputError, match="needs commas between its columns, no header"):
        data.table("mine", tmp_path)
