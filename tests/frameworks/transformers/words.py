"""Random texts, and small transformers models that have learnt some of them."""

import copy
from functools import cache
from random import Random

import peft
import torch
import transformers

from tailgate.frameworks.transformers.tokens import padded, tokenize
from tests.canaries import tiny


def texts(count, seed=0, longest=24):
    random = Random(seed)
    return [
        "a" + "".join(random.choices("abcdefghijklmnop ", k=random.randint(12, longest))) + "."
        for _ in range(count)
    ]


MEMBERS, NON_MEMBERS = texts(120), texts(120, seed=1)


def tokenizer(chat=False):
    made = tiny.tokenizer(chat)
    made.pad_token = made.eos_token
    return made


def classifier(kind="bert", **settings):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "initializer_range": 0.3}
    sizes |= {} if kind == "gpt2" else {"intermediate_size": 16}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=297, max_position_embeddings=64, **sizes | settings
    )
    return transformers.AutoModelForSequenceClassification.from_config(config).eval()


def with_lora(model, task="CAUSAL_LM"):
    config = peft.LoraConfig(
        task_type=task, target_modules="all-linear", init_lora_weights=False, lora_alpha=1
    )
    return peft.get_peft_model(copy.deepcopy(model), config).eval()


@cache
def overtrained():
    model = tiny.model(num_hidden_layers=1, initializer_range=0.1)
    labels = padded([record.ids for record in tokenize(tokenizer(), MEMBERS)], -100)
    optimizer = torch.optim.Adam(model.parameters(), lr=1e-2)
    for _ in range(60):
        optimizer.zero_grad()
        model(labels.clamp(min=0), labels=labels).loss.backward()
        optimizer.step()
    return model
