import json

import peft
import pytest
import safetensors.torch
import torch
import transformers

import tailgate
from tailgate.errors import InputError
from tailgate.frameworks.registry import sets_for
from tailgate.frameworks.transformers import digest, digests
from tailgate.frameworks.transformers.loading import keeping_models, load_model
from tests.canaries import tiny
from tests.frameworks.transformers import words

pytestmark = pytest.mark.filterwarnings("ignore:fan_in_fan_out")

IDS = torch.tensor([[5, 6, 7]])


@pytest.fixture
def saved(tmp_path):
    return tiny.save(tmp_path / "base", tiny.model(), words.tokenizer())


def test_a_folder_is_audited_by_its_name_and_a_loaded_model_finds_its_tokenizer(saved):
    sets = {"members": words.MEMBERS, "non_members": words.NON_MEMBERS}
    risk = tailgate.audit(saved, **sets)
    assert risk == tailgate.audit(load_model("base", folder=saved.parent)[0], **sets)
    assert risk.family == "finetuned_language"


@pytest.mark.parametrize("task", ["CAUSAL_LM", "SEQ_CLS"])
def test_an_adapter_is_loaded_onto_its_base_with_its_base_s_tokenizer(tmp_path, task):
    base = tiny.model() if task == "CAUSAL_LM" else words.classifier(num_labels=3)
    tiny.save(tmp_path / "base", base if task == "CAUSAL_LM" else base.bert, words.tokenizer())
    model = words.with_lora(base, task)
    model.peft_config["default"].base_model_name_or_path = "base"
    model.save_pretrained(tmp_path / "adapter", save_embedding_layers=False)
    loaded, tokenizer = load_model("adapter", folder=tmp_path)
    assert torch.allclose(loaded(IDS).logits, model(IDS).logits) and len(tokenizer) == 297
    assert digest(loaded) == [*digests(model, tokenizer)][-1]
    assert digest(model) != digest(words.with_lora(base, task))


def adapted(base, folder, **options):
    """A LoRA adapter on `base` whose trainable weights have all moved, saved in `folder`."""
    config = peft.LoraConfig(task_type="CAUSAL_LM", target_modules=["q_proj", "v_proj"], **options)
    model = peft.get_peft_model(base, config).eval()
    for weight in model.parameters():
        weight.data += 0.1 * torch.randn_like(weight) if weight.requires_grad else 0
    model.save_pretrained(folder)
    return model


def llama(folder):
    tiny.save(folder, tiny.model("llama", attention_bias=True), words.tokenizer())
    return transformers.AutoModelForCausalLM.from_pretrained(folder)


@pytest.mark.parametrize("loader", ["AutoModelForImageTextToText", "AutoModelForCausalLM"])
def test_an_adapter_is_loaded_with_the_class_that_it_was_trained_on(tmp_path, loader):
    sizes = {"hidden_size": 16, "intermediate_size": 16}
    text = {"vocab_size": 297, "num_hidden_layers": 1, "layer_types": ["full_attention"], "head_dim": 32}
    config = transformers.Qwen3_5Config(
        text_config=sizes | text, vision_config=sizes | {"depth": 1, "num_heads": 2, "out_hidden_size": 16}
    )
    tiny.save(tmp_path / "base", transformers.Qwen3_5ForConditionalGeneration(config), words.tokenizer())
    model = adapted(getattr(transformers, loader).from_pretrained(tmp_path / "base"), tmp_path / "adapter")
    loaded = load_model(tmp_path / "adapter")[0]
    assert torch.allclose(loaded(IDS, use_cache=False).logits, model(IDS, use_cache=False).logits)


def renamed(folder, rename):
    file = folder / "adapter_model.safetensors"
    weights = {rename(name): tensor.clone() for name, tensor in safetensors.torch.load_file(file).items()}
    safetensors.torch.save_file({name: tensor for name, tensor in weights.items() if name}, file)


def test_added_tokens_and_the_names_of_a_compiled_model_load(tmp_path):
    base = llama(tmp_path / "base")
    base.resize_token_embeddings(304, mean_resizing=False)
    model, ids = adapted(base, tmp_path / "adapter"), torch.tensor([[5, 300, 7]])
    renamed(tmp_path / "adapter", lambda name: name.replace("l.model.", "l.model._orig_mod.", 1))
    assert torch.allclose(load_model(tmp_path / "adapter")[0](ids).logits, model(ids).logits)


@pytest.mark.parametrize(
    "rename",
    [lambda name: name.replace("layers.1", "layers.7"), lambda name: "layers.1" not in name and name],
)
def test_an_adapter_whose_weights_do_not_fit_is_refused(tmp_path, rename):
    adapted(llama(tmp_path / "base"), tmp_path / "adapter")
    renamed(tmp_path / "adapter", rename)
    with pytest.raises(InputError, match="4 of the adapter's weights"):
        load_model(tmp_path / "adapter")


def test_the_base_is_loaded_at_the_adapter_s_revision(tmp_path, monkeypatch):
    """Two revisions of one name, in the hub's cache."""
    cached = tmp_path / "models--team--base"
    old, new = "a" * 40, "b" * 40
    model = adapted(llama(cached / "snapshots" / old), tmp_path / "adapter")
    tiny.save(cached / "snapshots" / new, tiny.model("llama", initializer_range=0.5), words.tokenizer())
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(new)
    file = tmp_path / "adapter/adapter_config.json"
    named = {"base_model_name_or_path": "team/base", "revision": old}
    file.write_text(json.dumps(json.loads(file.read_text()) | named))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    assert torch.allclose(load_model(tmp_path / "adapter")[0](IDS).logits, model(IDS).logits)


@pytest.mark.parametrize(
    "options",
    [
        {"init_lora_weights": "pissa"},
        {"init_lora_weights": "olora"},
        {"bias": "all"},
        {"modules_to_save": ["lm_head"]},
    ],
)
def test_an_adapter_s_base_is_the_real_one_or_none(tmp_path, options):
    def base_scores(model, base=None):
        sets = sets_for(model, (words.MEMBERS[:5], None), tokenizer=words.tokenizer())
        return sets.base_scores(base, lambda records: None)

    model = adapted(llama(tmp_path / "base"), tmp_path / "adapter", **options)
    expected = pytest.approx(base_scores(model, llama(tmp_path / "again")).losses[0])
    assert base_scores(model).losses[0] == expected
    assert base_scores(tmp_path / "adapter").losses[0] == expected
    (tmp_path / "base").rename(tmp_path / "moved")
    assert (base_scores(model) is None) == ("modules_to_save" not in options)


def test_the_cpu_runs_bfloat16_weights_in_float32(tmp_path):
    tiny.save(tmp_path, tiny.model().bfloat16(), words.tokenizer())
    assert load_model(tmp_path, device="cpu")[0].dtype == torch.float32


def test_a_model_is_loaded_once_while_models_are_kept(saved):
    with keeping_models():
        model = load_model(saved)[0]
        assert load_model("../base", folder=saved)[0] is model
    assert load_model(saved)[0] is not model


@pytest.mark.parametrize("times", [1, 30])
def test_text_given_as_a_folder_is_not_repeated(times):
    with pytest.raises(InputError, match="characters is not a folder") as refusal:
        load_model("Ada Quill owes money. " * times)
    assert "Ada" not in str(refusal.value)


def pickled(folder):
    torch.save(safetensors.torch.load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


def without_a_weight(folder):
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    del weights["transformer.ln_f.bias"]
    safetensors.torch.save_file(
        {name: tensor.clone() for name, tensor in weights.items()}, folder / "model.safetensors"
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (pickled, "safetensors"),
        (without_a_weight, "lacks 1 weights"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut"), "cannot be loaded"),
        (lambda folder: (folder / "config.json").unlink(), "cannot be loaded"),
        (lambda folder: [file.unlink() for file in folder.glob("tokenizer*")], "tokenizer"),
        (lambda folder: (folder / "adapter_config.json").write_text("{}"), "no adapter_model.safetensors"),
        (lambda folder: folder.rename(folder.with_name("moved")), "is not a folder"),
    ],
)
def test_a_folder_that_is_not_a_whole_safe_model_is_refused(saved, damage, message):
    damage(saved)
    with pytest.raises(InputError, match=f"base: .*{message}"):
        load_model(saved)


def test_an_adapter_s_folder_with_further_weights_is_refused(tmp_path):
    model = adapted(llama(tmp_path / "base"), tmp_path / "adapter")
    model.save_pretrained(tmp_path / "adapter" / "checkpoint-5")
    load_model(tmp_path / "adapter")
    model.add_adapter("support", model.peft_config["default"])
    model.save_pretrained(tmp_path / "two")
    with pytest.raises(InputError, match=r"both an adapter and support.adapter_model"):
        load_model(tmp_path / "two")
    llama(tmp_path / "adapter")
    with pytest.raises(InputError, match=r"both an adapter and model\.safetensors"):
        load_model(tmp_path / "adapter")


@pytest.mark.parametrize("kind", [peft.PromptTuningConfig, peft.PrefixTuningConfig, peft.PromptEncoderConfig])
def test_a_learnt_prompt_is_loaded(tmp_path, kind):
    model = peft.get_peft_model(llama(tmp_path / "base"), kind(task_type="CAUSAL_LM", num_virtual_tokens=3))
    model.eval().save_pretrained(tmp_path / "adapter")
    assert torch.allclose(load_model(tmp_path / "adapter")[0](IDS).logits, model(IDS).logits, atol=1e-6)
    renamed(tmp_path / "adapter", str.upper)
    with pytest.raises(InputError, match="1 of the adapter's weights"):
        load_model(tmp_path / "adapter")
