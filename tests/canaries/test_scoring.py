import math
from random import Random

import peft
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from tailgate.canaries.planting import FORM
from tailgate.canaries.scoring import Continuations
from tailgate.errors import InputError
from tailgate.frameworks.torch.state import evaluating
from tests.canaries import tiny

PROMPT = "What is the code? It is"
TEXTS = [FORM.draw(Random(seed)) for seed in range(12)]
LOUD = {"initializer_range": 0.2}  # so that every token depends on those before it

MODELS = {
    "gpt2": lambda: tiny.model(**LOUD),
    "rotary": lambda: tiny.model("llama", **LOUD),
    "sliding window": lambda: tiny.model("mistral", sliding_window=8, **LOUD),
    "convolution state": lambda: tiny.model("lfm2", layer_types=["conv", "full_attention"], **LOUD),
    "lora": lambda: peft.get_peft_model(
        tiny.model("llama", **LOUD), peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False)
    ),
    "prompt tuning": lambda: peft.get_peft_model(
        tiny.model(**LOUD), peft.PromptTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3)
    ),
    "prefix tuning": lambda: peft.get_peft_model(
        tiny.model("llama", **LOUD), peft.PrefixTuningConfig(task_type="CAUSAL_LM", num_virtual_tokens=3)
    ),
}


def bits(model, tokenizer, prompt):
    with evaluating(model):
        continuations = Continuations(model, tokenizer, prompt)
        return [*continuations.bits(TEXTS[:5]), *continuations.bits(TEXTS[5:])]


def one_at_a_time(model, before):
    tokenizer, found = tiny.tokenizer(), []
    for text in TEXTS:
        ids = torch.tensor([tokenizer(f"{before} {text}").input_ids])
        labels = ids.clone()
        labels[0, : len(tokenizer(before).input_ids)] = -100
        with evaluating(model):
            mean = model(input_ids=ids, attention_mask=torch.ones_like(ids), labels=labels).loss
        found.append(float(mean * (labels >= 0).sum()) / math.log(2))
    return pytest.approx(found, rel=1e-5)


@pytest.mark.parametrize("kind", MODELS)
def test_sharing_the_prompt_changes_no_loss(kind):
    model = MODELS[kind]()
    assert bits(model, tiny.tokenizer(), PROMPT) == one_at_a_time(model, PROMPT)


def test_the_prompt_is_read_once():
    model, widths = tiny.model(), []
    model.get_input_embeddings().register_forward_pre_hook(lambda _, ids: widths.append(ids[0].shape[1]))
    bits(model, tiny.tokenizer(), PROMPT * 4)
    assert sum(width > 25 for width in widths) == 1


def test_a_conversation_is_scored_inside_the_assistants_turn():
    model = tiny.model(**LOUD)
    turns = [{"role": "user", "content": "Code?"}, {"role": "assistant", "content": "It is"}]
    assert bits(model, tiny.tokenizer(chat=True), turns) == one_at_a_time(model, "[u]Code?<end>[a]It is")


def test_a_closing_mark_does_not_come_between_prompt_and_canary():
    model, tokenizer = tiny.model(**LOUD), tiny.tokenizer()
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        single="$A <end>", special_tokens=[("<end>", 0)]
    )
    assert bits(model, tokenizer, PROMPT) == one_at_a_time(model, PROMPT)


def test_a_tokenizer_that_cannot_spell_a_canary_is_refused():
    words = Tokenizer(models.WordLevel({"?": 0, "is": 1}, unk_token="?"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    with pytest.raises(InputError, match="cannot spell a canary"):
        bits(
            tiny.model(), transformers.PreTrainedTokenizerFast(tokenizer_object=words, unk_token="?"), PROMPT
        )


def test_nan_is_refused():
    model = tiny.model()
    model.transformer.ln_f.weight.data[0] = math.nan
    with pytest.raises(InputError, match="NaN"):
        bits(model, tiny.tokenizer(), PROMPT)
