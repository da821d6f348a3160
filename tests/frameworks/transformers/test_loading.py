import pytest
import safetensors.torch
import torch

import tailgate
from tailgate.errors import InputError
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


def test_the_cpu_runs_bfloat16_weights_in_float32(tmp_path):
    tiny.save(tmp_path, tiny.model().bfloat16(), words.tokenizer())
    assert load_model(tmp_path, device="cpu")[0].dtype == torch.float32


def test_a_model_is_loaded_once_while_models_are_kept(saved):
    with keeping_models():
        model = load_model(saved)[0]
        assert load_model("../base", folder=saved)[0] is model
    assert load_model(saved)[0] is not model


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
