import pytest
import torch
import transformers
from tokenizers import processors

from tailgate.errors import InputError
from tailgate.frameworks.transformers.generation import Unfinished, check_prompt, generate, prompt_ids
from tests.canaries import tiny

PROMPTS = ["Hi", "A much longer prompt than the others, by far", "Déjà vu", "x", "Lone \ud800 half"]


def continuations(model, prompts=PROMPTS, **options):
    tokenizer = tiny.tokenizer()
    rows = [prompt_ids(tokenizer, prompt) for prompt in prompts]
    batches = generate(model, tokenizer, rows, max_new_tokens=8, **options)
    return [text for _, text in sorted(pair for batch in batches for pair in batch.items())]


def greedy(model, prompt):
    tokenizer, new = tiny.tokenizer(), []
    while len(new) < 8 and 0 not in new:
        new.append(int(model(torch.tensor([prompt_ids(tokenizer, prompt) + new])).logits[0, -1].argmax()))
    return tokenizer.decode(new, skip_special_tokens=True)


@pytest.mark.parametrize("kind", ["gpt2", "llama"])
def test_batches_give_the_plain_greedy_continuation_whatever_the_model_has_saved(kind):
    model = tiny.model(kind, initializer_range=0.3)
    model.generation_config.update(
        do_sample=True, num_beams=2, repetition_penalty=5.0, no_repeat_ngram_size=1, max_length=5
    )
    first = tiny.tokenizer()(greedy(model, "Hi"))["input_ids"][0]
    model.generation_config.update(
        bad_words_ids=[[first]],
        suppress_tokens=[first],
        eos_token_id=[0, first],
        stop_strings=["a"],
        max_time=0,
    )
    saved = model.generation_config
    assert continuations(model, batch_size=3) == [greedy(model, prompt) for prompt in PROMPTS]
    assert model.generation_config is saved


def closing_tokenizer():
    tokenizer = tiny.tokenizer()
    tokenizer.backend_tokenizer.post_processor = processors.TemplateProcessing(
        single="<end> $A <end>", special_tokens=[("<end>", 0)]
    )
    return tokenizer


def test_a_closing_mark_does_not_end_the_prompt():
    tokenizer = closing_tokenizer()
    assert tokenizer.decode(prompt_ids(tokenizer, "Hi")) == "<end>Hi"


@pytest.mark.parametrize("token", [0, 5])
def test_a_text_that_does_not_end_by_itself_is_unfinished(token):
    model = tiny.model()
    model.transformer.ln_f.weight.data.zero_()
    model.transformer.ln_f.bias.data = 50 * model.lm_head.weight.data[token]
    assert isinstance(continuations(model, ["Hi"])[0], Unfinished) == bool(token)


def test_an_encoder_decoder_model_gives_the_same_text_at_any_batch_size():
    torch.manual_seed(0)
    sizes = {
        "d_model": 32,
        "d_ff": 32,
        "d_kv": 16,
        "num_layers": 1,
        "num_heads": 2,
        "initializer_factor": 5.0,
    }
    config = transformers.T5Config(vocab_size=297, decoder_start_token_id=0, eos_token_id=0, **sizes)
    model = transformers.T5ForConditionalGeneration(config)
    batched = continuations(model)
    assert batched == continuations(model, batch_size=1)
    assert len(set(batched)) > 1

    read, tokenizer = [], closing_tokenizer()
    model.encoder.embed_tokens.register_forward_pre_hook(lambda _, ids: read.append(ids[0][0].tolist()))
    next(generate(model, tokenizer, [prompt_ids(tokenizer, "Hi")], max_new_tokens=1))
    assert read[0] == tokenizer("Hi")["input_ids"]


def test_sampling_draws_anew_in_each_batch():
    assert len(set(continuations(tiny.model(), ["Hi"] * 3, batch_size=1, temperature=1.0))) > 1


def test_a_conversation_asks_for_an_answer_or_continues_one():
    tokenizer = tiny.tokenizer(chat=True)
    turns = [{"role": "user", "content": "Code?"}, {"role": "assistant", "content": "It is"}]
    assert tokenizer.decode(prompt_ids(tokenizer, turns[:1])) == "[u]Code?<end>[a]"
    assert tokenizer.decode(prompt_ids(tokenizer, turns)) == "[u]Code?<end>[a]It is"


def test_a_templates_complaint_is_not_repeated():
    with pytest.raises(InputError, match="refused the conversation") as refusal:
        prompt_ids(tiny.tokenizer(chat=True), [{"role": "tool", "content": "private"}])
    assert "private" not in str(refusal.value) and refusal.value.__context__ is None


@pytest.mark.parametrize(
    ("ids", "message"), [([], "empty"), ([1] * 153, "do not fit"), ([297], "vocabulary")]
)
def test_prompts_that_cannot_be_continued_are_refused(ids, message):
    check_prompt(tiny.model(), [1] * 152, 8)
    with pytest.raises(InputError, match=message):
        check_prompt(tiny.model(), ids, 8)


def test_a_long_prompt_does_not_change_what_a_short_one_draws():
    model, tokenizer = tiny.two_contexts(16), tiny.tokenizer()
    prompts = [list(range(5, 5 + length)) for length in (30, 17, 16, 15, 14, 13, 12, 7)]
    alone = [next(generate(model, tokenizer, [prompt], max_new_tokens=4))[0] for prompt in prompts]
    batches = generate(model, tokenizer, prompts, max_new_tokens=4)
    assert {at: text for batch in batches for at, text in batch.items()} == dict(enumerate(alone))
