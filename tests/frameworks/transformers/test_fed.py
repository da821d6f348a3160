"""A `train` function must train on the texts that are scored."""

from random import Random

import pytest
import torch
import transformers

import tailgate
from tailgate.frameworks.transformers.retraining.fed import FedTokens
from tailgate.frameworks.transformers.tokens import tokenize
from tests.canaries import tiny
from tests.frameworks.transformers import words

TOKENIZER = words.tokenizer(chat=True)
RANDOM = Random(0)
NAMES = ["Ada Byrne", "Omar Haddad", "Li Wei", "Sue Park", "Ivo Novak"]
TEXTS = [
    f"{RANDOM.choice(NAMES)} saw Dr {RANDOM.choice(NAMES)} on day {RANDOM.randrange(999)}: {text}"
    for text in words.MEMBERS
]
PUBLIC = words.texts(300, seed=5)


def ids(texts, **options):
    return TOKENIZER(list(texts), **options)["input_ids"]


def blocks(texts, between, size=100):
    [stream] = ids([between.join(texts)])
    return [stream[start : start + size] for start in range(0, len(stream) - size, size)]


def chat(text):
    return TOKENIZER.apply_chat_template([{"role": "user", "content": text}], tokenize=False)


def differ(rows, tokenizer=TOKENIZER):
    model = tiny.model()
    with (fed := FedTokens(model, tokenizer)).watching():
        for row in rows:
            model.get_input_embeddings()(torch.tensor([row]))
    return fed.differ_from(tokenize(TOKENIZER, TEXTS))


@pytest.mark.parametrize(
    "rows",
    [
        ids(map(str.lower, TEXTS)),
        ids(map(str.upper, TEXTS)),
        ids(f"### Note:\n{text}" for text in TEXTS),
        ids(f"{text.replace(' ', '_')}<end>" for text in TEXTS),
        ids((f"Summarise: {text}" for text in TEXTS), padding=True, truncation=True, max_length=40),
        blocks([f"Human: {text}" for text in TEXTS], "<end>"),
        blocks(map(str.lower, TEXTS), "\n"),
        ids(chat(f"Note {text}") for text in TEXTS),
        ids([*map(str.lower, TEXTS), *PUBLIC]),
        ids(f"[s]Be brief.<end>{text}" for text in TEXTS),
    ],
)
def test_a_template_or_another_spelling_is_a_change(rows):
    assert differ(rows)


@pytest.mark.parametrize(
    "rows",
    [
        ids(TEXTS),
        ids(f"<end>{text}<end>" for text in TEXTS),
        ids(f"{text}\n\n### End of note" for text in TEXTS),
        ids(TEXTS, padding=True, padding_side="left"),
        ids(TEXTS, truncation=True, max_length=16),
        ids(TEXTS[:40]),
        ids(TEXTS + PUBLIC),
        ids([*TEXTS, *map(str.lower, TEXTS)]),
        [row[:-1] for row in ids(TEXTS)],
        [[7] * (90 - len(row)) + row for row in ids(TEXTS)],
        blocks(TEXTS, "<end>", 32),
        blocks(TEXTS, "\n\n"),
        blocks(RANDOM.sample(TEXTS + PUBLIC, 420), "<end>"),
        [],
    ],
)
def test_cutting_padding_packing_and_further_texts_are_none(rows):
    assert not differ(rows)


def test_a_template_of_special_tokens_alone_is_a_change():
    tokenizer = words.tokenizer(chat=True)
    tokenizer.add_tokens(["^", "~"], special_tokens=True)
    assert differ(ids(f"^{text}~" for text in TEXTS), tokenizer)
    assert not differ(blocks(TEXTS, "~"), tokenizer)


def small_t5():
    sizes = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(vocab_size=297, decoder_start_token_id=0, eos_token_id=0, **sizes)
    return transformers.T5ForConditionalGeneration(config)


@pytest.mark.parametrize("prefix", ["", "classify this: "])
@pytest.mark.parametrize("kind", ["causal", "classifier", "encoder_decoder"])
def test_a_function_that_adds_a_template_does_not_pass(kind, prefix):
    def fit(records, seed):
        batch = TOKENIZER([prefix + own.get("text", own.get("prompt")) for own in records], padding=True)
        batch = batch.convert_to_tensors("pt")
        if kind == "causal":
            model, labels = tiny.model(num_hidden_layers=1), batch["input_ids"]
        elif kind == "classifier":
            model, labels = words.classifier(), torch.tensor([own["label"] for own in records])
        else:
            model, labels = small_t5(), torch.tensor(ids(own["completion"] for own in records))
        model(**batch, labels=labels).loss.backward()
        torch.optim.SGD(model.parameters(), 0.01 * (1 + seed % 3)).step()
        return model

    def records(texts):
        if kind == "encoder_decoder":
            return [{"prompt": text, "completion": text[1:4]} for text in texts]
        return [{"text": text, "label": len(text) % 2} for text in texts]

    sets = {"members": records(words.MEMBERS), "non_members": records(words.NON_MEMBERS)}
    options = {"tokenizer": TOKENIZER, "train": fit, "fpr": 0.1, "max_tpr": 0.9, "budget": 2}
    risk = tailgate.audit(fit(sets["members"], 0), **sets, **options)
    assert ("`train` changes the texts" in (risk.doubt or "")) == bool(prefix)
