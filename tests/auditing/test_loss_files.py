import gzip
import json

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch

from tailgate import InputError
from tailgate.auditing.loss_files.pool import read_pool

LOSSES = [0.25, 1.5, 0.0, 0.125, 3.0, np.inf]
FRAME = pd.DataFrame({"loss": LOSSES, "age": [31, 45, 62, 20, 33, 57]})


def members_from(path):
    np.save(path.with_name("held_out.npy"), [1.0])
    return read_pool([path, path.with_name("held_out.npy")]).losses[:-1].tolist()


def written(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    return tmp_path / name


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.npy", lambda path: np.save(path, np.float32(LOSSES)[:, None])),
        ("a.npz", lambda path: np.savez(path, LOSSES)),
        ("a.txt", lambda path: np.savetxt(path, LOSSES, header="per-record losses")),
        ("a.csv", lambda path: pd.Series(LOSSES).to_csv(path)),
        ("a.csv", lambda path: pd.Series(LOSSES).to_csv(path, index=False)),
        ("a.csv", lambda path: pd.Series(LOSSES).to_csv(path, index=False, sep=";", decimal=",")),
        ("a.txt", lambda path: np.savetxt(path, np.c_[LOSSES, np.arange(6)], header="loss id")),
        ("a.npz", lambda path: np.savez(path, loss=0.5, losses=LOSSES)),
        ("a.json", lambda path: path.write_text(json.dumps(FRAME.to_dict("index")))),
        ("a.pt", lambda path: torch.save((torch.tensor(LOSSES), torch.arange(6)), path)),
        ("a.csv", lambda path: pd.Series(LOSSES, index=[9, 4, 7, 1, 3, 8]).to_csv(path, header=False)),
        ("a.csv", lambda path: FRAME.to_csv(path, sep=";", decimal=",", encoding="utf-8-sig")),
        ("a.csv", lambda path: FRAME.to_csv(path, decimal=",")),
        ("a.TSV", lambda path: FRAME.to_csv(path, sep="\t")),
        ("a.csv.gz", lambda path: FRAME.to_csv(path)),
        ("a.json", lambda path: path.write_text(json.dumps(LOSSES))),
        ("a.json", lambda path: path.write_text(json.dumps({"model": "m", "Losses": LOSSES}, indent=1))),
        ("a.json", lambda path: path.write_text(json.dumps(FRAME.to_dict()))),
        ("a.json", lambda path: path.write_text(json.dumps(FRAME.to_dict("split")))),
        ("a.json", lambda path: path.write_text(json.dumps(FRAME.to_dict("records")))),
        ("a.json", lambda path: path.write_text(json.dumps(FRAME["loss"].to_dict()))),
        ("a.jsonl", lambda path: path.write_text("\n".join(map(json.dumps, LOSSES)))),
        ("a.jsonl", lambda path: path.write_text("\n".join(map(json.dumps, FRAME.to_dict("records"))))),
        ("a.parquet", lambda path: FRAME.to_parquet(path, index=True)),
        ("a.pt", lambda path: torch.save(list(torch.tensor(LOSSES).split(4)), path)),
    ],
)
def test_every_format_gives_the_same_losses(tmp_path, name, save):
    save(tmp_path / name)
    assert members_from(tmp_path / name) == LOSSES


@pytest.mark.parametrize(
    "text",
    [
        "0,25\r\n1,5\r\n3\r\n",
        "Loss\n0,25\n\n1,5\n3",
        "0.25, 1.5, 3",
        "0.25 1.5 3\n",
        "loss\n0.25,\n1.5,\n3,\n",
        '"loss","group"\n"1",0.25,7\n"2",1.5,7\n"3",3,8\n',
        "text,loss\n<|user|> a; 1 b,0.25\n<|user|> c; d,1.5\n<|user|> e; f,3\n",
        "ce,loss_weight\n0.25,0.5\n1.5,0.5\n3,0.5\n",
        "Losses of run 7\n\n\nID;Train Loss\n;\n1;0,25\n2;1,5\n3;3\n;\n",
        "Exported,2024\nid,LOSS\na,0.25\nb,1.5\nc,3\n",
        "sep=;\nid;loss\n1;2,5E-1\n2;1,5\n3;3\n",
        '"loss"\n"1" 0.25\n"2" 1.5\n"3" 3\n',
        "  id   loss\n   0   0.25\n   1   1.50\n   2   3.00\n",
        'text,loss\n"a; b, c",0.25\n"d;\ne",1.5\nf; g,3\n',
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    assert members_from(written(tmp_path, "a.csv", text)) == [0.25, 1.5, 3]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "loss\n0.1\nsecret\n0.2\n", "a.csv, line 3: .* not a number"),
        ("a.csv", 'loss\n0.1\n""\n0.2\n', "line 3: .* empty"),
        ("a.txt", "0.1\nnan\n", "line 2: .* NaN"),
        ("a.csv", "id,loss\n1,0,25\n2,1,5\n", "line 2: has 3 cells .* semicolons"),
        ("a.csv", "id,loss\n1,0.25\n2,1.5\nTotal,1.75\n", "line 4: .* totals"),
        ("a.csv", "a,b\n0.1,0.2\n0.3,0.4\n", "cannot tell which column"),
        ("a.csv", "loss,Loss\n0.1,0.2\n", "two columns"),
        ("a.csv", "logit\n0.1\n0.2\n", "without labels"),
        ("a.csv", "\n\n", "is empty"),
        ("a.csv", "NA\n0.1\n0.2\n", "line 1: .* not a number"),
        ("a.txt", "secret(0.1)\nsecret(0.2)\n", "no number"),
        ("a.csv", 'id,loss\n1,0.5\n2,"1,234"\n', "line 3: .* decimal mark"),
        ("a.tsv", 'text\tloss\n"a secret\t0.1\n"another\t0.2\nmore\t0.3\n', "line 2: a quoted cell"),
        ("a.csv", "id,confidence,label\n1,0.9,0\n2,0.8,1\n", "cannot tell which column"),
        ("a.csv", "id,perplexity\n1,12.5\n2,30.1\n", "cannot tell which column"),
        ("a.csv", "0,1,label\n-0.3,2.5,0\n1.2,0.1,1\n", "add up to 1"),
        ("a.json", '{"columns": ["a"], "data": [1, 2]}', "cannot tell which column"),
        ("a.jsonl", "{}\n{}\n", "is empty"),
        ("a.json", "[0.1, null]", "index 1: .* NaN or missing"),
        ("a.json", "[[0.1, 0.2], [0.3, 0.4]]", "shape"),
        ("a.json", "[" * 100_000, "nested"),
        ("a.jsonl", '{"loss": 0.1}\n{"secret": 0.2}\n', "line 2: .* missing"),
        ("a.parquet", "secret", "not Parquet"),
        ("a.pkl", "", "pickles"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused_by_place_and_not_by_content(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message) as error:
        members_from(written(tmp_path, name, text))
    assert "secret" not in str(error.value)


@pytest.mark.parametrize("name", ["a.csv.gz", "a.jsonl.gz", "a.json.gz"])
def test_a_gzip_bomb_is_refused(tmp_path, name):
    (tmp_path / name).write_bytes(gzip.compress(b"0" * (1 << 22)) * 300)
    with pytest.raises(InputError, match=r"limit|unpacks"):
        members_from(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        "loss,Is Member\n0.1,TRUE\n0.3,False\n0.2,true\n",
        "split,nll\ntrain,0.1\ntest,0.3\nTrain,0.2\n",
        "train_loss,test_loss\n0.1,0.3\n0.2,\n",
        "loss_members,loss_non_members,y_true\n0.1,0.3,1\n0.2,,0\n",
        "loss,train,test\n0.1,1,0\n0.3,0,1\n0.2,1,0\n",
        "nll,split,y,f\n0.1,train,1,5.5\n0.3,test,0,6.5\n0.2,train,1,7.5\n",
    ],
)
def test_one_table_holds_both_sets(tmp_path, text):
    pool = read_pool([written(tmp_path, "a.csv", text)])
    assert [side.tolist() for side in pool.sides(pool.losses)] == [[0.1, 0.2], [0.3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("loss\n0.1\n", "no membership column"),
        ("loss,member\n0.1,1\n0.2,2\n", "line 3"),
        ("loss,member\n0.1,1\n0.2,-1\n", "line 3"),
        ("loss,member\n0.1,1\n0.2,1\n", "no row as a non-member"),
    ],
)
def test_membership_is_never_guessed(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_pool([written(tmp_path, "a.csv", text)])


def test_named_columns_groups_and_base_losses(tmp_path):
    path = written(tmp_path, "a.csv", "a,b,used,site,base_loss\n0.1,0.5,1,x,2.5\n0.2,0.6,0,y,3.5\n")
    pool = read_pool([path], column="B", membership="used", slice_by="site")
    assert (pool.losses.tolist(), pool.slices.tolist(), pool.base.tolist()) == (
        [0.5, 0.6],
        ["x", "y"],
        [2.5, 3.5],
    )
    with pytest.raises(InputError, match="Did you mean 'used'"):
        read_pool([path], column="b", membership="usd")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "p0,p1,label\n0.7,0.3,0\n0.2,0.8,1\n"),
        ("a.csv", "prob_1,prob_0,label\n0.3,0.7,0\n0.8,0.2,1\n"),
        ("a.csv", "prob_Cat,prob_Dog,target\n0.7,0.3,cat\n0.2,0.8,Dog\n"),
        ("a.csv", "0,1,label\n0.7,0.3,0\n0.2,0.8,1\n"),
        ("a.json", '{"predictions": [[0.8473, 0], [-1, 0.3863]], "label_ids": [0, 1]}'),
        ("a.csv", "y_true,y_prob\n0,0.3\n1,0.8\n"),
        ("a.csv", "logit_0,logit_1,y\n0.8473,0,0\n0,1.3863,1\n"),
        ("a.jsonl", '{"logits": [0.8473, 0], "label": 0}\n{"logits": [0, 1.3863], "label": 1}\n'),
        ("a.json", '{"probabilities": [[0.7, 0.3], [0.2, 0.8]], "labels": [[1, 0], [0, 1]]}'),
    ],
)
def test_logits_or_probabilities_with_labels(tmp_path, name, text):
    assert members_from(written(tmp_path, name, text)) == pytest.approx([0.3567, 0.2231], abs=1e-4)


@pytest.mark.parametrize(
    "scores", [[[0.7, 0.3], [0.2, 0.8]], np.log([[0.7, 0.3], [0.2, 0.8]]), [0.3, 0.8], [-0.8473, 1.3863]]
)
@pytest.mark.parametrize(("name", "save"), [("a.npy", np.save), ("a.txt", np.savetxt)])
def test_labels_in_a_file_of_their_own(tmp_path, scores, name, save):
    save(tmp_path / name, scores)
    pool = read_pool([tmp_path / name] * 2, labels=[written(tmp_path, "y.csv", ",0\n0,0\n1,1\n")] * 2)
    assert pool.losses == pytest.approx([0.3567, 0.2231] * 2, abs=1e-4)
    assert pool.classes.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("values", [[0.3, 2.5], [-0.3, -2.5]])
def test_losses_given_with_labels_are_not_taken_for_logits(tmp_path, values):
    np.save(tmp_path / "a.npy", values)
    with pytest.raises(InputError, match="need no labels"):
        read_pool([tmp_path / "a.npy"] * 2, labels=[written(tmp_path, "y.txt", "1\n0\n")] * 2)


def test_one_file_holds_the_logits_and_labels_of_both_sets(tmp_path):
    sides = {"logits_train": [2.0, -1.0], "y_train": [1, 0], "logits_test": [-1.0], "y_test": [1]}
    np.savez(tmp_path / "a.npz", **sides)
    pool = read_pool([tmp_path / "a.npz"])
    assert pool.losses == pytest.approx([0.1269, 0.3133, 1.3133], abs=1e-4)
    assert pool.is_member.tolist() == [True, True, False]


RNG = np.random.default_rng(0)
VALUES, HALVES = RNG.exponential(size=40), np.repeat([1, 0], 20)


def saved(tmp_path, name="a.csv", **columns):
    frame = pd.DataFrame(columns)
    frame.to_parquet(tmp_path / name) if name.endswith("parquet") else frame.to_csv(
        tmp_path / name, index=False
    )
    return tmp_path / name


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"loss": VALUES, "split": HALVES[::-1]}, "`member` and `split` disagree"),
        ({"loss": VALUES, "split": [None, *["train"] * 19, *["test"] * 20]}, "line 2: `split` is neither"),
        ({"loss": VALUES, "epoch": np.arange(40) % 2}, "`epoch`, it holds several"),
        ({"loss": VALUES, "model": np.arange(40) % 2, "id": np.arange(40) // 2}, "`id`, it holds several"),
        ({"id": range(40), "latency_ms": VALUES}, r"which column holds the losses \(member, id, latency_ms"),
        ({"glossiness": VALUES}, "which column"),
        ({"train_loss_a": VALUES, "train_loss_b": VALUES.round()}, "which column"),
        ({"loss": VALUES.round()}, "whole or consecutive"),
        ({"loss": np.arange(40) + 0.5}, "whole or consecutive"),
    ],
)
def test_a_guess_that_could_be_wrong_is_refused(tmp_path, columns, message):
    with pytest.raises(InputError, match=message):
        read_pool([saved(tmp_path, member=HALVES, **columns)])


def test_what_cannot_mislead_is_read_and_the_columns_are_told(tmp_path):
    harmless = {"dataset": "cifar", "phase": "eval", "epoch": 9, "id": np.arange(40) % 20, "in_train": HALVES}
    pool = read_pool([saved(tmp_path, NLL=VALUES * HALVES[::-1], member=HALVES, y=HALVES, **harmless)])
    assert pool.columns == {"loss": "nll", "classes": "y", "membership": "member"}
    assert pool.is_member.tolist() == (HALVES == 1).tolist()


def test_naming_a_column_settles_the_doubt(tmp_path):
    path = saved(tmp_path, errors=VALUES.round(), member=HALVES[::-1], split=HALVES)
    pool = read_pool([path], column="errors", membership="split")
    assert (pool.losses.tolist(), pool.is_member[0]) == (VALUES.round().tolist(), True)


def test_two_shards_are_refused_until_their_membership_column_is_named(tmp_path):
    shards = [saved(tmp_path, name, loss=VALUES, member=HALVES) for name in ("a.csv", "b.csv")]
    with pytest.raises(InputError, match="given as the members, but its column `member`"):
        read_pool(shards)
    assert read_pool(shards, membership="member").is_member.tolist() == [*HALVES, *HALVES]


def test_files_in_the_wrong_order_are_refused(tmp_path):
    train, test = (saved(tmp_path, f"{side}.csv", loss=VALUES, split=side) for side in ("train", "test"))
    assert read_pool([train, test]).is_member.sum() == 40
    with pytest.raises(InputError, match="says otherwise"):
        read_pool([test, train])


@pytest.mark.parametrize("kind", ["category", "object"])
def test_a_null_split_in_parquet_is_refused(tmp_path, kind):
    split = pd.Series(["train"] * 20 + ["test"] * 19 + [None], dtype=kind)
    with pytest.raises(InputError, match="index 39: `split` is neither"):
        read_pool([saved(tmp_path, "a.parquet", loss=VALUES, split=split)])


def test_slices_and_people_come_from_named_columns_alone(tmp_path):
    path = saved(tmp_path, loss=VALUES, member=HALVES, group=["a", "b"] * 20, id=np.arange(40) // 4, y=VALUES)
    pool = read_pool([path], groups="ID")
    assert (pool.slices, pool.classes) == (None, None)
    assert pool.people.tolist() == [str(row // 4) for row in range(40)]
    with pytest.raises(InputError, match="line 41: `patient` is empty"):
        read_pool(
            [saved(tmp_path, loss=VALUES, member=HALVES, patient=["a"] * 39 + [None])], groups="patient"
        )


def test_members_alone_on_request(tmp_path):
    assert read_pool([saved(tmp_path, loss=VALUES)], members_only=True).is_member.all()


@pytest.mark.parametrize("cell", ["zq.vorlag@example.com", "Marguerite Vorlag", "Vorlag", "536221234x"])
@pytest.mark.parametrize("options", [{}, {"column": "loss"}])
def test_a_cell_that_is_taken_for_a_name_is_not_repeated(tmp_path, cell, options):
    table = written(tmp_path, "a.csv", f"{cell},,,\n" + "x,0.1,0.7,1\n" * 3)
    keyed = written(tmp_path, "a.json", json.dumps({cell: [0.1, 0.2], "other": [0.3, 0.4]}))
    for path in (table, keyed):
        with pytest.raises(InputError, match="column 1") as error:
            read_pool([path], **options)
        assert cell[-6:].lower() not in str(error.value).lower()


TOKENS = {"loss": [[1.0, 2.0], [0.5], [3.0, 4.0, 8.0]], "base_loss": [[2.5, 3.5], [1.5], [4.5, 4.5, 9.0]]}
FLAT = {name: np.concatenate(rows) for name, rows in TOKENS.items()}
FLAT |= {"lengths": np.array([2, 1, 3]), "member": np.array([1, 0, 1])}
RAGGED = pd.DataFrame({**TOKENS, "member": [1, 0, 1]})


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("a.jsonl", lambda path: RAGGED.to_json(path, orient="records", lines=True)),
        ("a.json", lambda path: path.write_text(json.dumps(RAGGED.to_dict("list")))),
        ("a.parquet", RAGGED.to_parquet),
        ("a.npz", lambda path: np.savez(path, **FLAT)),
        ("a.safetensors", lambda path: safetensors.numpy.save_file(FLAT, path)),
    ],
)
def test_token_losses_in_every_format(tmp_path, name, save):
    save(tmp_path / name)
    pool = read_pool([tmp_path / name])
    assert (pool.losses.tolist(), pool.base.tolist()) == ([1.5, 0.5, 5], [3, 1.5, 6])
    assert (pool.lengths.tolist(), pool.token_base.tolist()) == ([2, 1, 3], FLAT["base_loss"].tolist())
    members, non_members = pool.token_sides(pool.token_losses)
    assert [list(tokens) for tokens in members + non_members] == [[1, 2], [3, 4, 8], [0.5]]


def test_rows_of_equal_length_are_tokens_only_if_that_is_said(tmp_path):
    np.save(tmp_path / "a.npy", [[0.5, 1.5], [2.5, 3.5]])
    assert read_pool([tmp_path / "a.npy"] * 2, tokens=True).losses.tolist() == [1, 3, 1, 3]
    with pytest.raises(InputError, match="finetuned_language"):
        read_pool([tmp_path / "a.npy"] * 2)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"loss": [[0.5], [], [1.5, 2]]}, "index 1: its tokens' losses: is empty"),
        ({"loss": [[0.5], [None, 1.5]]}, "NaN or missing"),
        ({"loss": [[0.5], ["secret", 1.5]]}, "must be numbers"),
        ({"token_losses": [[0.5, 0], [1.5, 0]]}, "padded"),
        ({"loss": [[0.5, 9], [1.5, 2.5]], "lengths": [1, 2]}, "differs from `lengths`"),
        ({"loss": [0.5, 1.5, 2.5], "lengths": [1, 1]}, "adds up to 2"),
        ({"loss": [0.5, 1.5, 2.5], "lengths": [3, 0]}, "whole numbers from 1"),
        ({"loss": [[0.5], [1.5, 2]], "base_loss": [[0.5, 1], [1.5]]}, "other tokens"),
    ],
)
def test_bad_token_losses_are_refused(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        members_from(written(tmp_path, "a.json", json.dumps(content)))


def test_a_training_log_is_not_taken_for_records(tmp_path):
    log = written(tmp_path, "a.csv", "step,train_loss,val_loss\n1,0.9,0.95\n2,0.5,0.65\n3,0.25,0.5\n")
    with pytest.raises(InputError, match="by its column `step`"):
        read_pool([log])


def test_two_epochs_are_not_shards_of_one_table(tmp_path):
    first, last = (
        written(tmp_path, f"{n}.csv", f"epoch,member,loss\n{n},1,0.5\n{n},0,0.7\n") for n in (1, 9)
    )
    assert len(read_pool([last, last], membership="member").losses) == 4
    with pytest.raises(InputError, match="by its column `epoch`"):
        read_pool([first, last], membership="member")


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json"])
def test_people_and_slices_are_not_rounded_into_one(tmp_path, name):
    columns = {"member": [1, 0], "loss": [0.25, 0.5], "who": [10**18, 10**18 + 1], "app": ["1.1", "1.10"]}
    frame = pd.DataFrame(columns)
    texts = {
        "a.csv": frame.to_csv(),
        "a.jsonl": frame.to_json(orient="records", lines=True),
        "a.json": json.dumps(columns),
    }
    pool = read_pool([written(tmp_path, name, texts[name])], groups="who", slice_by="app")
    assert (list(map(int, pool.people)), pool.slices.tolist()) == (columns["who"], columns["app"])


def test_a_slice_is_one_however_its_accent_is_written(tmp_path):
    path = written(tmp_path, "a.csv", "member,loss,region\n1,0.25,S\u00fcd\n0,0.5,Su\u0308d\n")
    assert set(read_pool([path], slice_by="region").slices) == {"S\u00fcd"}
