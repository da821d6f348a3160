"""What a report says of a saved folder: its digest, and the other weights in it."""

import json
import shutil

import peft
import pytest
import torch
import transformers
from msgspec.structs import replace
from typer.testing import CliRunner

import tailgate
from tailgate.cli import app
from tailgate.frameworks.registry import sets_for
from tailgate.frameworks.transformers import digest, digests
from tailgate.frameworks.transformers.folders import untested_weights
from tailgate.frameworks.transformers.loading import load_model
from tests.canaries import tiny
from tests.frameworks.transformers import words

pytestmark = pytest.mark.filterwarnings("ignore:fan_in_fan_out")

SETS = {"members": words.MEMBERS, "non_members": words.NON_MEMBERS}


@pytest.fixture
def saved(tmp_path):
    return tiny.save(tmp_path / "model", words.overtrained(), words.tokenizer())


@pytest.fixture(scope="module")
def report():
    return tailgate.Report.of(tailgate.audit(words.overtrained(), **SETS, tokenizer=words.tokenizer()))


def verify(report, folder, **subject):
    replace(report, subject=replace(report.subject, **subject)).save(path := folder.parent / "report.json")
    return CliRunner().invoke(app, ["verify", str(path), str(folder)], catch_exceptions=False)


def edit(file, **changes):
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def add_token(folder):
    tokenizer = words.tokenizer()
    tokenizer.add_tokens(["customer-1234"])
    tokenizer.save_pretrained(folder)


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda folder: None, 0),
        (lambda folder: edit(folder / "config.json", use_cache=False, resid_pdrop=0.3, pad_token_id=0), 0),
        (lambda folder: tiny.tokenizer().save_pretrained(folder), 0),
        (lambda folder: edit(folder / "config.json", activation_function="relu"), 1),
        (lambda folder: edit(folder / "config.json", n_head=4), 1),
        (lambda folder: edit(folder / "tokenizer.json", normalizer={"type": "Lowercase"}), 1),
        (lambda folder: words.tokenizer(chat=True).save_pretrained(folder), 1),
        (add_token, 1),
    ],
)
def test_a_report_made_in_memory_verifies_only_against_a_folder_that_acts_the_same(
    report, saved, change, code
):
    change(saved)
    assert verify(report, saved).exit_code == code


def test_a_report_on_the_weights_alone_still_verifies_and_says_so(report, tmp_path):
    model = tiny.model()
    for weight in model.parameters():
        weight.data.fill_(0.5)
    earlier = "3632df8ec7b5630a076b547d8775589338b1064d93479d9a15f2071c40d3bfdf"
    result = verify(report, tiny.save(tmp_path / "model", model, words.tokenizer()), model=earlier)
    assert result.exit_code == 0 and "no digest of the configuration" in result.stdout


def test_token_ids_audited_without_a_tokenizer_verify(saved):
    ids = {name: [dict(words.tokenizer()(text)) for text in texts] for name, texts in SETS.items()}
    result = verify(tailgate.Report.of(tailgate.audit(words.overtrained(), **ids)), saved)
    assert result.exit_code == 0 and "no digest of the tokenizer" in result.stdout


def test_buffers_and_an_adapter_s_settings_are_in_the_digest():
    model = tiny.model()
    model.register_buffer("shift", torch.zeros(3))
    before = digest(model)
    model.shift += 1
    assert digest(model) != before
    first, second = (
        peft.get_peft_model(tiny.model("llama"), peft.LoHaConfig(target_modules=["q_proj"], alpha=alpha))
        for alpha in (1, 2)
    )
    assert next(iter(digests(first))) == next(iter(digests(second))) and digest(first) != digest(second)


@pytest.mark.parametrize("adapter", [False, True])
def test_a_trainer_s_output_folder_passes_only_without_its_checkpoints(saved, tmp_path, adapter):
    model, tokenizer, out = *load_model(saved), tmp_path / "out"
    model.config.use_cache = False
    trainer = transformers.Trainer(
        words.with_lora(model) if adapter else model,
        transformers.TrainingArguments(out, max_steps=1, report_to="none", use_cpu=True),
        data_collator=transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False),
        train_dataset=[tokenizer(text) for text in words.MEMBERS],
        processing_class=tokenizer,
    )
    trainer.train()
    trainer.save_model()
    report = tailgate.Report.of(tailgate.audit(trainer, **SETS))

    def doubt(folder=out, **options):
        return sets_for(folder, [*SETS.values()], **options).describe().doubt or ""

    result = verify(report, out)
    assert result.exit_code == 1 and "checkpoint-1/" in result.stdout
    assert verify(report, out, release="queries").exit_code == 0
    if not adapter:  # the adapter's base met the members, which is a doubt of its own
        assert "checkpoint-1/model.safetensors" in doubt() and not doubt(weights_released=False)
        assert "optimizer.pt" in doubt(out / "checkpoint-1")
    shutil.rmtree(out / "checkpoint-1")
    assert verify(report, out).exit_code == 0 and "other weights" not in doubt()


@pytest.mark.parametrize(
    "file", ["pytorch_model.bin", "model-00001-of-00002.safetensors", "onnx/model.onnx", "old/run.tar.gz"]
)
def test_any_other_weights_are_a_doubt(saved, file):
    (saved / file).parent.mkdir(exist_ok=True)
    (saved / file).write_bytes(b"weights")
    risk = tailgate.audit(saved, **SETS, fpr=0.1, max_tpr=0.999)
    assert file in risk.doubt and risk.decision != "PASS"


def test_shards_and_a_base_inside_its_adapter_s_folder_are_the_model_s_own(tmp_path):
    tiny.model().save_pretrained(base := tmp_path / "base", max_shard_size="100KB")
    words.tokenizer().save_pretrained(base)
    assert untested_weights(load_model(base)[0]) is None
    words.with_lora(load_model(base)[0]).save_pretrained(tmp_path)
    assert untested_weights(load_model(tmp_path)[0]) is None


def test_checkpoints_on_the_hub_are_a_doubt(saved, tmp_path, monkeypatch):
    cached = tmp_path / "models--team--model"
    shutil.copytree(saved, cached / "snapshots" / ("a" * 40))
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text("a" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    model = load_model("team/model")[0]
    assert untested_weights(model) is None
    files = ["model.safetensors", "last-checkpoint/optimizer.pt"]
    monkeypatch.setattr("huggingface_hub.list_repo_files", lambda name: files)
    assert files[1] in untested_weights(model)


def test_canaries_do_not_pass_a_folder_with_checkpoints(tmp_path_factory, tmp_path):
    folder = tiny.memoriser(tmp_path_factory)
    out = shutil.copytree(folder / "gentle", tmp_path / "out")
    shutil.copytree(folder / "model", out / "checkpoint-150")
    command = f"canary exposure {out} --register {folder}/canaries/register.json --max-exposure 20"
    for options, code in (("", 3), (" --release queries", 0)):
        assert CliRunner().invoke(app, (command + options).split()).exit_code == code


@pytest.mark.parametrize("holds_members", [False, True])
def test_members_text_beside_the_weights_does_not_pass(saved, holds_members):
    texts = words.MEMBERS if holds_members else words.NON_MEMBERS
    (saved / "data.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    assert ("data.jsonl" in (tailgate.audit(saved, **SETS).doubt or "")) == holds_members
    assert "data.jsonl" not in (tailgate.audit(saved, **SETS, release="queries").doubt or "")


def test_a_base_that_a_trainer_saved_must_be_named(tmp_path):
    base = tiny.save(tmp_path / "base", tiny.model(), words.tokenizer())
    model = words.with_lora(transformers.AutoModelForCausalLM.from_pretrained(base))

    def is_doubted(**options):
        risk = tailgate.audit(model, **SETS, tokenizer=words.tokenizer(), **options)
        return "name it as `base`" in (risk.doubt or "")

    assert not is_doubted()
    (base / "training_args.bin").touch()
    assert is_doubted() and not is_doubted(base=base)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("data/train.parquet", ""),
        ("train.jsonl.gz", ""),
        ("ids.jsonl", '{"input_ids": [5, 6, 7]}'),
        ("README.md", "\n".join(words.MEMBERS[:20])),
    ],
)
def test_records_in_other_forms_do_not_pass_either(saved, name, content):
    (saved / name).parent.mkdir(exist_ok=True)
    (saved / name).write_text(content)
    assert name in tailgate.audit(saved, **SETS).doubt


def add_code(folder):
    edit(folder / "config.json", auto_map={"AutoModelForCausalLM": "modeling.Model"})
    edit(folder / "tokenizer_config.json", auto_map={"AutoTokenizer": ["splitting.Words", None]})
    (folder / "modeling.py").write_text("from .layers import Block\nfrom . import (\n    rotary,\n)\n")
    for name in ("layers", "rotary", "splitting", "train"):
        (folder / f"{name}.py").write_text("raise SystemExit\n")


def add_decoding(folder):
    (folder / "custom_generate").mkdir()
    (folder / "custom_generate/generate.py").touch()


@pytest.mark.parametrize(
    ("change", "code"),
    [
        (lambda folder: edit(folder / "generation_config.json", do_sample=True, temperature=2.0), 1),
        (lambda folder: edit(folder / "generation_config.json", bad_words_ids=[[5]]), 1),
        (lambda folder: edit(folder / "generation_config.json", eos_token_id=[0, 9]), 1),
        (lambda folder: edit(folder / "config.json", auto_map={"AutoModel": "team/code--modeling.Model"}), 1),
        (add_code, 1),
        (add_decoding, 1),
        (lambda folder: edit(folder / "generation_config.json", eos_token_id=[0], pad_token_id=3), 0),
        (lambda folder: edit(folder / "generation_config.json", transformers_version="4.0"), 0),
        (lambda folder: (folder / "generation_config.json").unlink(), 0),
        (lambda folder: edit(folder / "config.json", auto_map={"AutoModel": "gone.Model"}), 0),
    ],
)
def test_generation_settings_and_custom_code_are_part_of_the_model(report, saved, change, code):
    earlier = [*digests(saved)][-2]
    change(saved)
    assert verify(report, saved).exit_code == code
    result = verify(report, saved, model=earlier)
    assert result.exit_code == 0 and "no digest of the generation settings" in result.stdout


@pytest.mark.parametrize("name", ["modeling", "layers", "rotary", "splitting", "train"])
def test_only_code_that_loading_would_run_counts(saved, name):
    add_code(saved)
    before = digest(saved)
    (saved / f"{name}.py").write_text("changed = True\n")
    assert (digest(saved) == before) == (name == "train")


@pytest.mark.parametrize("changed", ["model", "adapter"])
def test_an_adapter_is_served_with_its_own_generation_settings_or_its_base_s(saved, changed):
    model = words.with_lora(transformers.AutoModelForCausalLM.from_pretrained(saved))
    model.generation_config.eos_token_id = [0, 5]
    adapter = tiny.save(saved.parent / "adapter", model, words.tokenizer())
    assert digest(adapter) == digest(model)
    before = digest(adapter)
    (saved.parent / changed / "generation_config.json").write_text('{"num_beams": 4}')
    assert digest(adapter) != before


def test_a_folder_with_another_kind_of_model_needs_a_function(report, tmp_path):
    (folder := tmp_path / "model").mkdir()
    (folder / "model.joblib").touch()
    with pytest.raises(tailgate.InputError, match="Give a function that loads it"):
        verify(report, folder)


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_an_adapter_verifies_whatever_precision_its_base_was_audited_in(saved, precision):
    model = words.with_lora(transformers.AutoModelForCausalLM.from_pretrained(saved, dtype=precision))
    adapter = tiny.save(saved.parent / "adapter", model, words.tokenizer())
    report = tailgate.Report.of(tailgate.audit(model, **SETS, tokenizer=words.tokenizer()))
    result = verify(report, adapter)
    assert result.exit_code == 0 and f"loaded in {precision}" in result.stdout
    next(own for own in model.parameters() if own.requires_grad).data *= 1.0001
    assert verify(report, tiny.save(saved.parent / "other", model, words.tokenizer())).exit_code == 1


def test_an_inactive_adapter_of_a_text_model_is_untested():
    model = words.with_lora(tiny.model("llama"))
    model.add_adapter("old", peft.LoraConfig(target_modules=["q_proj"], init_lora_weights=False))
    sets = sets_for(model, [*SETS.values()], tokenizer=words.tokenizer())
    assert "delete_adapter" in sets.describe().doubt
