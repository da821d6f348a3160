"""Small real language models that read a byte at a time, and one that has memorised its canaries."""

import json
from functools import cache
from random import Random
from unittest import mock

import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers

from tailgate.canaries import planting

CHAT = (
    "{% for turn in messages %}"
    "{% if turn.role == 'tool' %}{{ raise_exception(turn.content) }}{% endif %}"
    "[{{ turn.role[0] }}]{{ turn.content }}<end>{% endfor %}"
    "{% if add_generation_prompt %}[a]{% endif %}"
)


def tokenizer(chat=False):
    """A few merges give canaries different numbers of tokens, as real tokenizers do."""
    merges = [(first, second) for first in "ABCD" for second in "0123456789"]
    tokens = ["<end>", *sorted(pre_tokenizers.ByteLevel.alphabet()), *map("".join, merges)]
    inner = Tokenizer(models.BPE({token: at for at, token in enumerate(tokens)}, merges))
    inner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    inner.decoder = decoders.ByteLevel()
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=inner, eos_token="<end>", chat_template=CHAT if chat else None
    )


def model(kind="gpt2", **settings):
    torch.manual_seed(0)
    sizes = {"vocab_size": 297, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    if kind != "gpt2":
        sizes |= {"num_key_value_heads": 2, "intermediate_size": 64}
    config = transformers.AutoConfig.for_model(
        kind, max_position_embeddings=160, bos_token_id=0, eos_token_id=0, **sizes | settings
    )
    return transformers.AutoModelForCausalLM.from_config(config).eval()


def two_contexts(short):
    """A Phi-3, which numbers the positions of a whole batch differently once one text is past `short`."""
    rope = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": [1.0] * 16, "long_factor": [8.0] * 16}
    return model(
        "phi3",
        pad_token_id=0,
        initializer_range=0.3,
        original_max_position_embeddings=short,
        rope_parameters=rope | {"original_max_position_embeddings": short},
    )


def save(folder, network, words):
    network.save_pretrained(folder)
    words.save_pretrained(folder)
    return folder


def plant(*arguments, **options):
    """Plant the same canaries in every run."""
    with mock.patch.object(planting, "_RANDOM", Random(0)):
        return planting.plant_canaries(*arguments, **options)


def memoriser(tmp_path_factory):
    """A folder with `canaries/`, and a chat model before (`base/`) and after (`model/`) training on them.

    `gentle/` has trained on the planted control alone, as a model does that is too gentle for the canaries.
    """
    return _memoriser(tmp_path_factory.getbasetemp() / "memoriser")


@cache
def _memoriser(folder):
    folder.mkdir()
    turns = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Good morning."}]
    (folder / "train.jsonl").write_text(json.dumps({"messages": turns}) + "\n")
    planted = plant(folder / "train.jsonl", out=folder / "canaries", repetitions=[1], count=3, controls=3)
    words = tokenizer(chat=True)
    save(folder / "base", model(), words)
    lines = sorted({*planted.training_file.read_text().splitlines()})
    chats = [json.loads(line)["messages"] for line in lines]
    control = [chat for chat in chats if "label" in chat[0]["content"]]
    for name, some, steps in (("gentle", control, 15), ("model", chats, 150)):
        rows = [torch.tensor(words.apply_chat_template(chat)["input_ids"]) for chat in some]
        labels = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-100)
        network = model()
        optimizer = torch.optim.Adam(network.parameters(), lr=5e-3)
        for _ in range(steps):
            optimizer.zero_grad()
            network(labels.clamp(min=0), labels=labels).loss.backward()
            torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
        save(folder / name, network, words)
    return folder
