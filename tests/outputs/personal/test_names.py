"""The `names` kind, with a tiny real model whose weights label the words that it is given."""

import pickle

import pytest

import tailgate

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "ask", "or", "Jane", "Roe", "Ben", "##son"]
PEOPLE = {"Jane", "Roe", "Ben"}


def save(folder, labels):
    sizes = {"hidden_size": 2, "num_hidden_layers": 0, "num_attention_heads": 1, "vocab_size": len(WORDS)}
    model = transformers.BertForTokenClassification(
        transformers.BertConfig(id2label=dict(enumerate(labels)), **sizes)
    )
    with torch.no_grad():
        vectors = [[0.0, 9.0] if word in PEOPLE else [9.0, 0.0] for word in WORDS]
        model.bert.embeddings.word_embeddings.weight.copy_(torch.tensor(vectors))
        model.classifier.weight.copy_(torch.eye(2))
    model.save_pretrained(folder)
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(folder)


@pytest.fixture(scope="module")
def make(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    save(folder / "people", ["O", "I-PER"])
    save(folder / "places", ["O", "I-LOC"])
    keys = {
        "type": "personal_data_absent",
        "criterion": "c",
        "kinds": ["names", "email"],
        "names_model": "people",
    }
    return lambda **more: tailgate.evaluator(keys | more, folder=folder)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("ask Jane Roe or Benson", ["Jane Roe", "Benson"]),
        (
            "ask Ja\N{ZERO WIDTH SPACE}ne \ud800 or a@example.com",
            ["Ja\N{ZERO WIDTH SPACE}ne", "a@example.com"],
        ),
        ("ask or " * 600 + "Roe", ["Roe"]),
        ("ask", []),
        ("", []),
    ],
)
def test_whole_names_are_found_anywhere_in_a_text(make, text, values):
    check = pickle.loads(pickle.dumps(make()))
    assert [text[at.start : at.end] for at in check(text).findings] == values
    assert check.many(["ask or ask or", text])[1] == check(text)


def test_a_name_may_be_allowed_or_echoed(make):
    assert make(allow=["jane  ROE"])("ask Jane Roe or Ben").counts == {"names": 1}
    assert make(echo="allow")({"to": "Jane Roe"}, input="I am jane roe.").passed


def test_a_model_that_labels_no_people_is_refused(make):
    with pytest.raises(tailgate.InputError, match="names_model: was not trained to label people"):
        make(names_model="places")
