"""The example's own scripts and project files, on a model small enough to over-train in seconds."""

import runpy
import shutil
import sys
from pathlib import Path

import transformers
from tokenizers import ByteLevelBPETokenizer

import tailgate
from tailgate.canaries.exposure import canary_exposure
from tailgate.frameworks.transformers.generation import generate, prompt_ids
from tailgate.frameworks.transformers.loading import load_model
from tests.canaries import tiny

TESTS = Path(__file__).parents[1]
BASE = "distilbert/distilgpt2"


def test_the_over_trained_model_fails_and_the_base_model_does_not(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(TESTS.parent / "examples/language_model", tmp_path / "example"))

    def script(*command):
        monkeypatch.setattr(sys, "argv", list(command))
        runpy.run_path(command[0], run_name="__main__")

    script("make_data.py")
    tiny.plant("train.jsonl", out="canaries", repetitions=[1, 4], count=3, controls=4, record_cases=20)
    words = ByteLevelBPETokenizer()
    words.train(
        ["train.jsonl", "held_out.jsonl"], vocab_size=800, special_tokens=["<end>"], show_progress=False
    )
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words._tokenizer, eos_token="<end>")
    # A folder takes precedence over the hub, so the example's files run as they are.
    tiny.save(Path(BASE), tiny.model(vocab_size=800, initializer_range=0.15), tokenizer)
    script("train.py", "--epochs", "24", "--learning-rate", "0.01")

    trained, base = tailgate.run("tailgate.yaml"), tailgate.run("base.yaml")
    assert [rule.decision for rule in trained.rules] == ["FAIL"] * 3
    assert [rule.decision for rule in base.rules] == ["PASS"] * 3
    assert trained.canaries.extraction[4].estimate == 1
    assert trained.canaries.extraction[0].estimate == base.canaries.extraction[0].estimate == 0


def test_distilgpt2_continues_text_and_knows_no_canary():
    model, tokenizer = load_model(BASE)
    prompts = [prompt_ids(tokenizer, text) for text in ("The United States of", "1, 2, 3, 4, 5, 6, 7,")]
    assert list(generate(model, tokenizer, prompts, max_new_tokens=1)) == [{0: " America", 1: " 8"}]
    exposure = canary_exposure(model, tokenizer, TESTS / "canaries/register-format-1.json", candidates=64)
    assert exposure.highest.upper < 20
    assert not any(canary.extracted for canary in exposure.canaries)
