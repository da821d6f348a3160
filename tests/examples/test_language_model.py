"""The example's own scripts and project file, on a model small enough to train in seconds."""

import runpy
import shutil
import sys
from pathlib import Path

import pytest
import transformers
from tokenizers import ByteLevelBPETokenizer

import tailgate
from tailgate.canaries.exposure import canary_exposure
from tailgate.frameworks.transformers.generation import generate, prompt_ids
from tailgate.frameworks.transformers.loading import load_model
from tailgate.gate.report import Report
from tests.canaries import tiny

TESTS = Path(__file__).parents[1]


def test_the_trainer_and_the_project_file_measure_the_same_adapter(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(TESTS.parent / "examples/language_model", tmp_path / "example"))

    def script(*command):
        monkeypatch.setattr(sys, "argv", list(command))
        runpy.run_path(command[0], run_name="__main__")

    script("make_data.py", "200")
    words = ByteLevelBPETokenizer()
    words.train(
        ["train.jsonl", "held_out.jsonl"], vocab_size=800, special_tokens=["<end>"], show_progress=False
    )
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=words._tokenizer, eos_token="<end>")
    tiny.save(
        Path("base"),
        tiny.model("gpt_neox", vocab_size=800, hidden_size=16, initializer_range=0.15),
        tokenizer,
    )
    script("train.py", "mended", "--base", "base")

    saved, run = Report.load("mended.json"), tailgate.run()
    assert saved.membership.basis == run.membership.basis == "measured"
    assert saved.subject.model == run.subject.model
    assert run.membership.tpr == pytest.approx(saved.membership.tpr, rel=0.05)


def test_distilgpt2_continues_text_and_knows_no_canary():
    model, tokenizer = load_model("distilbert/distilgpt2")
    prompts = [prompt_ids(tokenizer, text) for text in ("The United States of", "1, 2, 3, 4, 5, 6, 7,")]
    assert list(generate(model, tokenizer, prompts, max_new_tokens=1)) == [{0: " America", 1: " 8"}]
    exposure = canary_exposure(model, tokenizer, TESTS / "canaries/register-format-1.json", candidates=64)
    assert exposure.highest.upper < 20
    assert not any(canary.extracted for canary in exposure.canaries)
