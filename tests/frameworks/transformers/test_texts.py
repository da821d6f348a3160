import copy

import numpy as np
import pandas as pd
import peft
import pytest
import torch
import transformers
from torch.nn import functional as F
from torch.utils.data import DataLoader, TensorDataset

import tailgate
from tailgate.errors import InputError
from tailgate.frameworks.registry import sets_for
from tailgate.frameworks.transformers.tokens import after_prompt
from tests.canaries import tiny
from tests.frameworks.scores import text_scores
from tests.frameworks.transformers import words
from tests.frameworks.transformers.words import MEMBERS, NON_MEMBERS

pytestmark = pytest.mark.filterwarnings("ignore:fan_in_fan_out")

TOKENIZER = words.tokenizer(chat=True)
TEXTS = words.texts(20, longest=90)
IDS = TOKENIZER(TEXTS)["input_ids"]


def slow_scores(model, ids, skip=1):
    """One text alone: its loss, Min-K% and Min-K%++."""
    with torch.no_grad():
        logs = model(input_ids=torch.tensor([ids])).logits[0, -len(ids) :].double().log_softmax(1)
    plain, standardised = [], []
    for place in range(skip, len(ids)):
        row = logs[place - 1]
        mean = (row.exp() * row).sum()
        plain.append(float(row[ids[place]]))
        standardised.append(float((plain[-1] - mean) / (row.exp() * (row - mean) ** 2).sum().sqrt()))
    lowest = max(1, len(plain) // 5)
    return -np.mean(plain), np.mean(sorted(plain)[:lowest]), np.mean(sorted(standardised)[:lowest])


def losses(model, data, **options):
    return sets_for(model, (data, data), tokenizer=TOKENIZER, **options).scores(model).losses[0]


def prompt_tuned():
    return peft.get_peft_model(
        tiny.model(), peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3)
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: tiny.model(initializer_range=0.2),
        lambda: tiny.model("llama", initializer_range=0.2),
        lambda: tiny.model("gemma2", head_dim=8, initializer_range=0.2, final_logit_softcapping=2.0),
        lambda: words.with_lora(tiny.model()),
        prompt_tuned,
        lambda: tiny.two_contexts(int(np.median([*map(len, IDS)]))),
    ],
)
def test_batched_scores_equal_those_of_each_text_alone(make):
    model = make().train()
    found = sets_for(model, (TEXTS, TEXTS), tokenizer=TOKENIZER).scores(model, attacks=True)
    assert model.training
    expected = np.array([slow_scores(model.eval(), ids) for ids in IDS])
    table = np.c_[found.losses[0], found.attacks["min_k"][0], found.attacks["min_k_plus_plus"][0]]
    assert table == pytest.approx(expected, rel=1e-3)


def test_bfloat16_logits_are_scored_in_float32():
    model = tiny.model().bfloat16()
    assert text_scores(model, TOKENIZER, TEXTS).losses == pytest.approx(
        [slow_scores(model, ids)[0] for ids in IDS], rel=2e-4
    )


def test_memory_is_bounded_by_the_batch_and_spent_on_scored_tokens_alone():
    model, rows = tiny.model(num_hidden_layers=1), []
    model.lm_head.register_forward_hook(lambda *call: rows.append(call[-1].shape[:-1].numel()))
    found = text_scores(model, TOKENIZER, ["completion"] * 500, prompts=["A prompt: "] * 500)
    assert max(rows) <= 2048 < sum(rows) == found.lengths.sum() == 5000


def padded_table(side):
    return TOKENIZER(TEXTS, padding=True, padding_side=side, return_tensors="pt")


CAUSAL_FORMS = {
    "strings": TEXTS,
    "tuple": tuple(TEXTS),
    "array": np.array(TEXTS),
    "series": pd.Series(TEXTS, index=range(20, 0, -1)),
    "frame": pd.DataFrame({"text": TEXTS, "id": 1}),
    "dicts": [{"text": text} for text in TEXTS],
    "loader of strings": DataLoader(TEXTS, 8, shuffle=True, drop_last=True),
    "ids": IDS,
    "dicts of ids": [{"input_ids": torch.tensor(ids), "labels": ids} for ids in IDS],
    "encoding": TOKENIZER(TEXTS),
    "right padding": padded_table("right"),
    "left padding": padded_table("left"),
    "padding with no mask": padded_table("right")["input_ids"],
    "flattened": DataLoader(
        [{"input_ids": ids} for ids in IDS],
        6,
        collate_fn=transformers.DataCollatorWithFlattening(return_flash_attn_kwargs=True),
    ),
    "packed by TRL": [
        {"input_ids": one + two, "seq_lengths": [len(one), len(two)]}
        for one, two in zip(IDS[::2], IDS[1::2], strict=True)
    ],
    "collated": DataLoader(
        IDS, 6, collate_fn=transformers.DataCollatorForLanguageModeling(TOKENIZER, mlm=False)
    ),
}


@pytest.mark.parametrize("form", CAUSAL_FORMS)
def test_every_form_of_texts_gives_the_same_losses(form):
    model = tiny.model(initializer_range=0.2)
    assert losses(model, CAUSAL_FORMS[form]) == pytest.approx(
        text_scores(model, TOKENIZER, TEXTS).losses, rel=1e-5
    )


def test_prompts_are_masked():
    model = tiny.model(initializer_range=0.2)
    prompts, completions = [text[:5] for text in TEXTS], [text[5:] for text in TEXTS]
    expected = pytest.approx([slow_scores(model, ids, skip=5)[0] for ids in IDS], rel=1e-5)
    assert losses(model, (prompts, completions)) == expected
    assert losses(model, list(zip(prompts, completions, strict=True))) == expected
    assert losses(model, {"prompt": prompts, "completion": completions}) == expected
    assert losses(model, [{"input_ids": ids, "labels": [-100] * 5 + ids[5:]} for ids in IDS]) == expected
    assert (
        losses(model, [{"input_ids": ids, "completion_mask": [0] * 5 + [1] * len(ids[5:])} for ids in IDS])
        == expected
    )
    assert after_prompt([1, 9, 4], [1, 2]).scored.tolist() == [False, True, True]  # 9 spans the join


def test_a_conversation_is_scored_on_the_assistant_s_turns():
    model = tiny.model(initializer_range=0.2)
    turns = [
        {"role": role, "content": said} for role, said in zip(["user", "assistant"] * 2, "wxyz", strict=True)
    ]
    ids = TOKENIZER("[u]w<end>[a]x<end>[u]y<end>[a]z<end>")["input_ids"]
    labels = [token if place in (8, 9, 18, 19) else -100 for place, token in enumerate(ids)]
    expected = float(model(torch.tensor([ids]), labels=torch.tensor([labels])).loss.detach())
    chats = [{"messages": turns}, turns, {"prompt": turns[:3], "completion": turns[3:]}]
    assert losses(model, chats) == pytest.approx(
        [expected, expected, slow_scores(model, ids, 18)[0]], rel=1e-5
    )


@pytest.mark.parametrize("kind", ["bert", "gpt2"])
def test_a_classifier_gives_the_losses_of_each_text_alone(kind):
    model, labels = (
        words.classifier(
            kind, id2label={0: "ant", 1: "bee", 2: "cat"}, label2id={"ant": 0, "bee": 1, "cat": 2}
        ),
        [0, 1, 2, 1] * 5,
    )
    logits = torch.cat([model(torch.tensor([ids[:64]])).logits for ids in IDS]).detach()
    expected = pytest.approx(
        F.cross_entropy(logits, torch.tensor(labels), reduction="none").numpy(), rel=1e-4
    )
    table = padded_table("right")
    for data in (
        (TEXTS, labels),
        (pd.Series(TEXTS), [model.config.id2label[label].title() for label in labels]),
        list(zip(TEXTS, labels, strict=True)),
        [{"text": text, "label": str(label)} for text, label in zip(TEXTS, labels, strict=True)],
        (table, torch.tensor(labels)),
        DataLoader(TensorDataset(table["input_ids"], table["attention_mask"], torch.tensor(labels)), 8),
    ):
        assert losses(model, data) == expected
    assert losses(model, (TEXTS, labels), loss=lambda z, y: F.cross_entropy(z, y)) == expected


@pytest.mark.parametrize(("labels", "message"), [(["cat", "cat"], "label2id"), ([[0], [0, 1]], "one class")])
def test_a_classifier_refuses_labels_that_it_cannot_read(labels, message):
    with pytest.raises(InputError, match=message):
        losses(words.classifier(), (TEXTS[:2], labels))


def test_a_conversation_in_the_style_of_sharegpt_is_scored_like_any_other():
    model = tiny.model(initializer_range=0.2)
    usual = [[{"role": "user", "content": "Hi"}, {"role": "assistant", "content": text}] for text in TEXTS]
    other = [
        {"conversations": [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": text}]}
        for text in TEXTS
    ]
    assert losses(model, other) == pytest.approx(losses(model, usual))


def test_a_language_model_inside_a_module_of_the_user_s_is_scored_on_the_next_token():
    class Wrapper(torch.nn.Module):
        def forward(self, input_ids, attention_mask, labels=None):
            return self.inner(input_ids, attention_mask=attention_mask, labels=labels)

    model, table = Wrapper(), dict(padded_table("right"))
    model.inner = tiny.model(initializer_range=0.2)
    table["labels"] = table["input_ids"].masked_fill(table["attention_mask"] == 0, -100)
    found = sets_for(model, (table, table)).scores(model).losses[0]
    assert found == pytest.approx(losses(model.inner, TEXTS), rel=1e-4)


def test_an_encoder_decoder_model_takes_its_training_batches_or_text():
    config = transformers.T5Config(
        vocab_size=297, d_model=8, d_ff=8, d_kv=4, num_layers=1, num_heads=2, decoder_start_token_id=0
    )
    model = transformers.T5ForConditionalGeneration(config).eval()
    records = [{"input_ids": ids[:5], "labels": ids[5:]} for ids in IDS]
    loader = DataLoader(records, 8, collate_fn=transformers.DataCollatorForSeq2Seq(TOKENIZER))
    expected = [
        float(model(**{key: torch.tensor([row]) for key, row in r.items()}).loss.detach()) for r in records
    ]
    for data in (loader, [(text[:5], text[5:]) for text in TEXTS]):
        assert losses(model, data) == pytest.approx(expected, rel=1e-4)


REASONING = (
    "{% for tool in tools or () %}{{ tool.name }}{% endfor %}{% for turn in messages %}[{{ turn.role[0] }}]"
    "{% if loop.last and turn.role == 'assistant' %}(){% endif %}{{ turn.content }}"
    "{% for call in turn.tool_calls or () %}{{ call.name }}{% endfor %}<end>{% endfor %}"
)


@pytest.mark.parametrize("tools", [[{"name": "find"}], '[{"name": "find"}]'])
def test_a_reasoning_template_hides_no_answer_and_users_turns_are_scored_too(tools):
    model, tokenizer = tiny.model(initializer_range=0.2), words.tokenizer()
    tokenizer.chat_template = REASONING
    turns = [
        {"role": role, "content": said} for role, said in zip(["user", "assistant"] * 2, "uaxy", strict=True)
    ]
    turns[1]["tool_calls"] = [{"name": "go"}]
    scores = sets_for(model, ([{"messages": turns, "tools": tools}], None), tokenizer=tokenizer).scores(model)
    ids = tokenizer("find[u]u<end>[a]ago<end>[u]x<end>[a]()y<end>")["input_ids"]
    with torch.no_grad():
        logs = model(torch.tensor([ids])).logits[0, :-1].log_softmax(1)
    every = logs[range(len(ids) - 1), ids[1:]].numpy()
    assert scores.alternative.tokens[0].log_probability == pytest.approx(every, rel=1e-4)
    assert scores.tokens[0].log_probability == pytest.approx(every[[11, 12, 13, 14, -2, -1]], rel=1e-4)
    assert "users' turns" in scores.notes[0]


def test_a_model_that_learnt_its_prompts_fails():
    members, non_members = (
        [{"prompt": text, "completion": "no"} for text in side] for side in (MEMBERS, NON_MEMBERS)
    )
    risk = tailgate.audit(
        words.overtrained(),
        tokenizer=words.tokenizer(),
        members=members,
        non_members=non_members,
        fpr=0.01,
        max_tpr=0.1,
    )
    assert risk.decision == "FAIL" and risk.measured_tpr > 0.8 and risk.loss_auc > 0.9


def test_tokens_say_whether_they_were_the_likeliest():
    model = words.overtrained().eval()
    ids = TOKENIZER(MEMBERS[0])["input_ids"]
    expected = (model(torch.tensor([ids])).logits[0, :-1].argmax(1) == torch.tensor(ids[1:])).tolist()
    assert text_scores(model, TOKENIZER, MEMBERS[:1]).likeliest.tolist() == expected
    assert len(set(expected)) == 2


def audit(model, **options):
    return tailgate.audit(
        model, **{"members": MEMBERS, "non_members": NON_MEMBERS, "tokenizer": TOKENIZER} | options
    )


def test_an_overtrained_model_is_measured_at_risk_and_an_untouched_one_is_not():
    risk, untouched = audit(words.overtrained(), base=tiny.model()), audit(tiny.model())
    attacks = {attack.name: attack.auc for attack in risk.measurement.attacks}
    assert len(attacks) > 2 and min(attacks["min_k"], attacks["min_k_plus_plus"]) > 0.9
    assert risk.comparable and risk.lower > 0.3 and risk.measured_tpr > 0.5
    assert untouched.comparable and untouched.lower <= untouched.fpr and untouched.measured_tpr < 0.1
    assert (risk.family, untouched.family) == ("finetuned_language", "language")


def test_an_adapter_switched_off_is_the_base_model():
    model = words.with_lora(tiny.model())
    model.requires_grad_(False)
    before = text_scores(model, TOKENIZER, TEXTS).losses
    risk = audit(model)
    assert (
        risk.measurement
        == audit(model, base=tiny.model()).measurement
        != audit(model, base=False).measurement
    )
    assert risk.family == "finetuned_language" and "adapter switched off" in " ".join(risk.notes)
    assert not any(weight.requires_grad for weight in model.parameters())
    assert (text_scores(model, TOKENIZER, TEXTS).losses == before).all()
    model.merge_adapter()
    weights = copy.deepcopy(model.state_dict())
    assert len(audit(model).measurement.attacks) == 2
    assert all(torch.equal(weights[name], tensor) for name, tensor in model.state_dict().items())


def test_an_adapter_that_transformers_loaded_is_switched_off_too():
    model = tiny.model()
    model.add_adapter(peft.LoraConfig(target_modules=["c_attn"], init_lora_weights=False))
    assert audit(model).measurement == audit(model, base=tiny.model()).measurement


def test_empty_shared_and_long_texts_are_counted():
    risk = audit(
        tiny.model(), members=["", "a", "ab" * 99, *MEMBERS], non_members=[*NON_MEMBERS, *MEMBERS[:3]]
    )
    assert (risk.members, risk.non_members) == (118, 120)
    assert risk.notes[:3] == [
        "Left out 2 members and 0 non-members: they have no token to score.",
        "Left out 3 members and 3 non-members: the same record is on both sides, which hides leakage.",
        "1 texts were read only as far as 160 tokens.",
    ]
    assert losses(tiny.model(), TEXTS, max_length=9) == pytest.approx(
        losses(tiny.model(), [t[:9] for t in TEXTS])
    )


def test_texts_of_another_date_are_not_comparable():
    assert not audit(tiny.model(), non_members=[f"2024 {text}" for text in NON_MEMBERS]).comparable


def test_random_cropping_is_augmentation():
    loader = DataLoader(
        MEMBERS, 16, collate_fn=lambda texts: [text[torch.randint(5, ()) :] for text in texts]
    )
    with pytest.raises(InputError, match="two losses"):
        audit(tiny.model(), members=loader)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tokenizer": None}, "give `tokenizer=`"),
        ({"members": "One text"}, "members: must be a loader"),
        ({"members": [*MEMBERS, None]}, "members, record 120: holds no text"),
        ({"members": [{"body": "Ada Quill"}]}, "members, record 0: holds no text"),
        ({"members": [{"input_ids": [1, 2, 3], "labels": [2, 3, 4]}]}, "unshifted"),
        ({"members": [[1, 2, 5000]]}, "outside the model's vocabulary"),
        ({"members": [[1, 2, -100]]}, "outside the model's vocabulary"),
        ({"members": [{"input_ids": "Ada Quill"}]}, "input_ids must be a whole number"),
        ({"members": [{"input_ids": [1, 2], "attention_mask": [1]}]}, "attention_mask must be"),
        ({"members": [{"input_ids": [1, 2], "seq_lengths": [3]}]}, "do not match"),
        ({"members": [{"input_ids": [1, 2], "pixel_values": [3]}]}, "holds an image"),
        ({"members": [{"messages": [1]}]}, "`role` and `content`"),
        ({"members": [[{"role": "tool", "content": "Ada Quill"}]]}, "chat template refused"),
        (
            {"members": [[{"role": "user", "content": "Hi"}]], "tokenizer": words.tokenizer()},
            "no chat template",
        ),
        ({"members": ["", ""]}, "no token to score"),
        ({"max_length": 161}, "max_length"),
        ({"loss": "squared"}, "mean token loss"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message) as caught:
        audit(tiny.model(), **options)
    assert "Ada" not in str(caught.value)
