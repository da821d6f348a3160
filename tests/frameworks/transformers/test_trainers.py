"""The oracle is the trainer itself: a reference that gets the members must come out as its model did."""

import copy

import datasets
import numpy as np
import opacus
import peft
import pytest
import torch
import transformers
import trl

import tailgate
from tailgate.errors import InputError
from tailgate.frameworks.protocol import CannotRetrain, Pool
from tailgate.frameworks.registry import sets_for
from tailgate.frameworks.transformers import digest
from tailgate.membership.losses import signals_from_losses
from tests.canaries import tiny
from tests.frameworks.transformers import words

TOKENIZER = words.tokenizer(chat=True)
TEXTS, OTHERS = words.MEMBERS[:12], words.NON_MEMBERS[:12]
# One step an epoch, so that the order of the records cannot matter.
ARGUMENTS = {
    "learning_rate": 0.01,
    "num_train_epochs": 5,
    "per_device_train_batch_size": 6,
    "gradient_accumulation_steps": 2,
    "warmup_steps": 2,
    "weight_decay": 0.5,
    "lr_scheduler_type": "cosine",
    "adam_epsilon": 1e-4,
}
QUIET = {"use_cpu": True, "disable_tqdm": True, "report_to": "none", "save_strategy": "no", "bf16": False}


@pytest.fixture(scope="module")
def base(tmp_path_factory):
    model = tiny.model("llama", hidden_size=32, num_hidden_layers=1, initializer_range=0.1)
    return tiny.save(tmp_path_factory.mktemp("base"), model, TOKENIZER)


def start(base, lora=None, loader=transformers.AutoModelForCausalLM, **options):
    torch.manual_seed(0)
    model = loader.from_pretrained(base, **options)
    torch.manual_seed(0)
    return (
        model
        if lora is None
        else peft.get_peft_model(model, peft.LoraConfig(**{"task_type": "CAUSAL_LM"} | lora))
    )


def rows(texts):
    return [{**TOKENIZER(text), "source": text[1]} for text in texts]


def trained(model, folder, *, data=None, kind=transformers.Trainer, parts=None, **arguments):
    parts = {"data_collator": transformers.DataCollatorForLanguageModeling(TOKENIZER, mlm=False)} | (
        parts or {}
    )
    train, test = data or (rows(TEXTS), rows(OTHERS))
    args = transformers.TrainingArguments(folder, **QUIET | ARGUMENTS | arguments)
    trainer = kind(model, args, train_dataset=train, eval_dataset=test, processing_class=TOKENIZER, **parts)
    trainer.train()
    return trainer


def chats(texts):
    return [
        {"messages": [{"role": "user", "content": t}, {"role": "assistant", "content": t[:4]}]} for t in texts
    ]


def sft_trained(model, folder, form=chats, **arguments):
    train, test = (datasets.Dataset.from_list(form(own)) for own in (TEXTS, OTHERS))
    args = trl.SFTConfig(folder, pad_to_multiple_of=8, **QUIET | ARGUMENTS | arguments)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CI", "1")  # TRL reports its use otherwise
        trainer = trl.SFTTrainer(model, args, None, train, test, TOKENIZER)
    trainer.train()
    return trainer


def retraining(model, data=(None, None), train=None, base=None):
    sets = sets_for(model, data, tokenizer=TOKENIZER)
    sizes = [len(own) for own in sets.scores(sets.model).losses]
    sets.base_scores(base, lambda records: None)
    return sets, sets.retraining(Pool([np.arange(size) for size in sizes], np.arange(sum(sizes))), train)


def assert_repeated(model, *arguments, tolerance=2e-3, **options):
    sets, again = retraining(model, *arguments, **options)
    expected = again.signals(sets.model)
    assert again(np.arange(12), 0) == pytest.approx(expected, abs=tolerance)
    assert again(np.arange(12, 24), 0) != pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize(
    "lora", [None, {}, {"use_dora": True}, {"init_lora_weights": "pissa"}, {"modules_to_save": ["lm_head"]}]
)
def test_a_trainer_and_its_folder_are_repeated_and_left_untouched(base, tmp_path, lora):
    trainer = trained(start(base, lora), tmp_path / "out")
    before = digest(trainer), copy.deepcopy(trainer.state), list(tmp_path.rglob("*"))
    assert_repeated(trainer)
    assert (digest(trainer), trainer.state, list(tmp_path.rglob("*"))) == before
    trainer.save_model(tmp_path / "saved")
    assert digest(tmp_path / "saved") == before[0]
    settings = ARGUMENTS | {"learning_rate": "1e-2", "logging_steps": 3}
    assert_repeated(tmp_path / "saved", (TEXTS, OTHERS), settings, base if lora is None else None)


class StopEarly(transformers.TrainerCallback):
    def on_step_end(self, args, state, control, **_):
        control.should_training_stop = state.global_step == 4


def test_frozen_layers_an_own_optimiser_and_an_early_stop_are_repeated(base, tmp_path):
    model = start(base)
    model.model.embed_tokens.requires_grad_(False)
    groups = [{"params": model.model.layers.parameters()}, {"params": model.lm_head.parameters(), "lr": 0.1}]
    parts = {"optimizers": (torch.optim.SGD(groups, 1.0, momentum=0.5), None), "callbacks": [StopEarly]}
    assert_repeated(trained(model, tmp_path, parts=parts, num_train_epochs=9, max_grad_norm=0.3))


def test_training_is_repeated_as_far_as_the_best_checkpoint_with_its_smoothing(base, tmp_path):
    best = {"load_best_model_at_end": True, "greater_is_better": True, "metric_for_best_model": "loss"}
    steps = {"eval_strategy": "steps", "eval_steps": 2, "save_strategy": "steps", "save_steps": 2}
    trainer = trained(start(base, {}), tmp_path, label_smoothing_factor=0.3, warmup_steps=0, **best | steps)
    assert trainer.state.best_global_step < trainer.state.global_step
    assert_repeated(trainer)


def completions(texts):
    return [{"prompt": text[:6], "completion": text[6:]} for text in texts]


@pytest.mark.parametrize(
    ("lora", "arguments"),
    [
        ({}, {}),
        (None, {"form": completions, "max_length": 14}),
        ({}, {"packing": True, "max_length": 128}),
        (None, {"padding_free": True, "max_length": None}),
    ],
)
def test_trl_s_masks_truncation_and_packing_are_scored_and_repeated(base, tmp_path, lora, arguments):
    trainer = sft_trained(start(base, lora), tmp_path, **arguments)
    sets = sets_for(trainer, (None, arguments.get("form", chats)(OTHERS)))
    scores = sets.scores(sets.model)
    tokens = scores.tokens[1]
    assert len(tokens) == 12 and scores.alternative is None
    expected = trainer.evaluate()["eval_loss"]  # in one batch or two, whose losses it weighs by their rows
    assert -tokens.log_probability.mean() == pytest.approx(expected, rel=3e-3)
    assert_repeated(trainer)


@pytest.mark.parametrize("only", [True, False])
def test_a_folder_s_references_train_on_the_tokens_that_the_model_did(base, tmp_path, only):
    data = [completions(own) for own in (TEXTS, OTHERS)]
    ended = [[own | {"completion": own["completion"] + "<end>"} for own in side] for side in data]
    sft_trained(start(base, {}), tmp_path, completions, completion_only_loss=only).save_model(tmp_path)
    assert_repeated(tmp_path, ended, ARGUMENTS | {"assistant_only_loss": not only})  # TRL ignores it for text
    assert_repeated(tmp_path, ended, ARGUMENTS | {"completion_only_loss": only})


def test_an_encoder_decoder_model_is_repeated(tmp_path):
    sizes = {"d_model": 16, "d_ff": 16, "d_kv": 8, "num_layers": 1, "num_heads": 2, "dropout_rate": 0.0}
    config = transformers.T5Config(vocab_size=297, decoder_start_token_id=0, **sizes)
    base = tiny.save(tmp_path / "base", transformers.T5ForConditionalGeneration(config), TOKENIZER)
    model = start(base, {"task_type": "SEQ_2_SEQ_LM"}, transformers.AutoModelForSeq2SeqLM)
    data = [[TOKENIZER(text[:6], text_target=text[6:]) for text in side] for side in (TEXTS, OTHERS)]
    parts = {"data_collator": transformers.DataCollatorForSeq2Seq(TOKENIZER)}
    whole = {"per_device_train_batch_size": 12, "gradient_accumulation_steps": 1}
    assert_repeated(trained(model, tmp_path, data=data, parts=parts, **whole))


def test_mixed_precision_is_repeated_and_does_not_reach_the_base(base, tmp_path):
    trainer = sft_trained(start(base, {}), tmp_path, bf16=True)
    assert_repeated(trainer, tolerance=0.01)
    sets = retraining(trainer)[0]
    found, expected = (sets.base_scores(own, lambda records: None).losses[0] for own in (None, base))
    assert found == pytest.approx(expected)


def test_an_adapter_that_is_off_or_merged_is_not_taken_for_its_base(base, tmp_path):
    trainer = trained(start(base, {}), tmp_path)
    with trainer.model.disable_adapter(), pytest.raises(InputError, match="switched off"):
        retraining(trainer)
    expected = retraining(trainer)[0].base_scores(None, lambda records: None).losses[0]
    for model in (trainer.model, trainer.model.merge_and_unload()):
        trainer.model = model
        found = sets_for(trainer, (None, None)).base_scores(None, lambda records: None)
        assert found.losses[0] == pytest.approx(expected)
        with pytest.raises(CannotRetrain, match="before `merge_and_unload`"):
            retraining(trainer)


def test_a_trainer_with_opacus_s_optimiser_is_dp_sgd_and_needs_a_function(base, tmp_path):
    trainer = trained(start(base, {}), tmp_path)
    trainer.optimizer.optimizer = opacus.optimizers.DPOptimizer(
        trainer.optimizer.optimizer, noise_multiplier=1.0, max_grad_norm=1.0, expected_batch_size=12
    )
    assert sets_for(trainer, (None, None)).describe().tuning == "dp_sgd"
    with pytest.raises(CannotRetrain, match="own `optimizer`"):
        retraining(trainer)


class Weighted(transformers.Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, num_items_in_batch=None):
        labels = inputs.pop("labels")
        losses = torch.nn.functional.cross_entropy(model(**inputs).logits, labels, reduction="none")
        return (losses * (1 + 3 * labels)).mean()


@pytest.mark.parametrize(
    ("lora", "kind"), [(None, Weighted), ({"task_type": "SEQ_CLS"}, transformers.Trainer)]
)
def test_a_classifier_is_repeated(base, tmp_path, lora, kind):
    model = start(base, lora, transformers.AutoModelForSequenceClassification, num_labels=3, pad_token_id=0)
    data = [[own | {"label": index % 3} for index, own in enumerate(rows(side))] for side in (TEXTS, OTHERS)]
    whole = {"per_device_train_batch_size": 12, "gradient_accumulation_steps": 1}
    trainer = trained(model, tmp_path, data=data, kind=kind, parts={"data_collator": None}, **whole)
    assert_repeated(trainer)
    assert retraining(trainer)[0].classes()[1].tolist() == [0, 1, 2] * 4


@pytest.mark.parametrize("lora", [{}, {"task_type": "SEQ_CLS"}, {"target_modules": ["q_proj", "lm_head"]}])
def test_adapters_trained_at_once_equal_those_trained_alone_and_share_the_base(base, tmp_path, lora):
    model, data = start(base, lora), (TEXTS, OTHERS)
    if "task_type" in lora:
        model = words.with_lora(
            words.classifier(hidden_dropout_prob=0, attention_probs_dropout_prob=0), "SEQ_CLS"
        )
        data = [(own, [0, 1] * 6) for own in data]
    _, again = retraining(model, data, ARGUMENTS | {"per_device_train_batch_size": 2})
    halves, seeds = [np.arange(13), np.arange(13, 24), np.arange(0, 24, 2)], [1, 2, 3]
    calls = []
    with torch.nn.modules.module.register_module_forward_hook(
        lambda layer, *_: calls.append(layer.weight.data_ptr()) if type(layer) is torch.nn.Embedding else None
    ):
        together = list(again.many(halves, seeds))
        count = len(calls)
        alone = list(map(again, halves, seeds))
    assert np.array(together) == pytest.approx(np.array(alone), abs=2e-3)
    assert set(calls) <= {weight.data_ptr() for weight in model.parameters()}
    assert (count < 0.4 * len(calls)) == ("target_modules" not in lora)


@pytest.mark.parametrize("stream", [False, True])
def test_records_that_training_never_met_are_no_members(base, tmp_path, stream):
    met, collator = [], transformers.DataCollatorForLanguageModeling(TOKENIZER, mlm=False)
    model, train = start(base), datasets.Dataset.from_list(rows(words.MEMBERS))
    model.register_forward_pre_hook(lambda _, __, batch: met.extend(batch["input_ids"]), with_kwargs=True)
    data = train.to_iterable_dataset() if stream else train, None
    trainer = trained(model, tmp_path, data=data, parts={"data_collator": collator}, max_steps=2)
    texts = TOKENIZER.batch_decode(met, skip_special_tokens=True)
    found, expected = (sets_for(trainer, (own, None)).surveys()[0].digests for own in (None, texts))
    assert len(found) == 24 and set(found) == set(expected)


class Once(torch.utils.data.IterableDataset):
    def __init__(self, records):
        self.records = iter(records)

    def __iter__(self):
        return self.records


class OwnStep(transformers.Trainer):
    def training_step(self, *arguments):
        return super().training_step(*arguments)


def test_a_recipe_that_cannot_be_repeated_names_the_cause(base, tmp_path):
    own_base = tiny.save(tmp_path / "base", start(base), TOKENIZER)
    overwritten = trained(start(own_base), tmp_path)
    overwritten.save_model(tmp_path / "saved")
    own_base.rename(tmp_path / "old")
    (tmp_path / "saved").rename(own_base)
    plateau = {"lr_scheduler_type": "reduce_lr_on_plateau", "eval_strategy": "epoch", "warmup_steps": 0}
    for trainer, cause in [
        (overwritten, "cannot be found"),
        (trained(tiny.model(), tmp_path), "cannot be found"),
        (trained(start(base), tmp_path, data=(Once(rows(TEXTS)), None), max_steps=1), "used up"),
        (
            trained(start(base), tmp_path, data=(Once(rows(words.MEMBERS)), None), max_steps=1),
            "other records",
        ),
        (trained(start(base), tmp_path, kind=OwnStep), "own `training_step`"),
        (trained(start(base), tmp_path, kind=transformers.Trainer, **plateau), "ReduceLROnPlateau"),
    ]:
        with pytest.raises(CannotRetrain, match=cause):
            retraining(trainer)


@pytest.mark.parametrize(
    ("train", "message"),
    [
        ({"learning_rat": 1}, "Did you mean 'learning_rate'"),
        ({"learning_rate": -1}, "learning_rate"),
        ({"optim": "adam9"}, "cannot be made"),
        ({"lr_scheduler_type": "wavy"}, "cannot be made"),
        ("fast", "must be a dict"),
    ],
)
def test_bad_settings_are_refused(base, train, message):
    with pytest.raises(InputError, match=message):
        retraining(base, (TEXTS, OTHERS), train)


def test_a_function_s_references_are_scored_on_the_tokens_that_tell_members_apart(base, tmp_path):
    def fit(records, seed):
        return trained(start(base), tmp_path, data=(rows([own["prompt"] + "no" for own in records]), None))

    data = [[{"prompt": text, "completion": "no"} for text in side] for side in (TEXTS, OTHERS)]
    sets, again = retraining(fit(data[0], 0).model, data, fit)
    whole = np.concatenate(sets.scores(sets.model).alternative.losses)
    assert again.signals(sets.model) == pytest.approx(signals_from_losses(whole))


def test_a_function_gets_the_trainer_s_kind_of_records_and_may_return_a_trainer(base, tmp_path):
    trainer = trained(start(base), tmp_path)
    assert_repeated(trainer, train=lambda records, seed: trained(start(base), tmp_path, data=(records, None)))
    with pytest.raises(InputError, match="returned the audited model"):
        assert_repeated(trainer, train=lambda records, seed: trainer)


@pytest.mark.parametrize(
    ("lora", "tuning"), [(None, "full"), ({}, "lora"), ({"modules_to_save": ["lm_head"]}, None)]
)
def test_a_trainer_describes_its_fine_tune_without_a_path(base, tmp_path, lora, tuning):
    description = sets_for(trained(start(base, lora), tmp_path), (None, None)).describe()
    assert description.tuning == tuning and description.recipe["learning_rate"] == "0.01"
    assert "`num_train_epochs` (now 5)" in description.remedy and "/" not in str(description)


def test_an_overtrained_trainer_fails_on_a_measurement(base, tmp_path):
    data = rows(words.MEMBERS), rows(words.NON_MEMBERS)
    trainer = trained(
        start(base), tmp_path, data=data, gradient_accumulation_steps=1, num_train_epochs=10, weight_decay=0
    )
    state = torch.get_rng_state()
    risk = tailgate.audit(trainer, fpr=0.01, max_tpr=0.03, references=2)
    assert (risk.decision, risk.basis, risk.subject.model) == ("FAIL", "measured", digest(trainer)), risk.rule
    assert torch.equal(state, torch.get_rng_state())


def test_on_the_members_alone_a_gentler_recipe_than_the_model_s_does_not_pass(base, tmp_path):
    texts = words.MEMBERS
    trainer = trained(start(base), tmp_path, data=(rows(texts), None), learning_rate=2e-4, num_train_epochs=1)
    given = {"members": texts, "base": base, "fpr": 0.1, "max_tpr": 0.9, "tokenizer": TOKENIZER}
    for rate, outgrown in ((2e-4, False), (1e-5, True)):
        train = ARGUMENTS | {"learning_rate": rate, "num_train_epochs": 1}
        reason = tailgate.audit(trainer.model, **given, train=train).rule.reason
        assert ("further from its base" in reason) == outgrown


def test_a_base_that_a_trainer_saved_is_doubted(base, tmp_path):
    trained(start(base), tmp_path, learning_rate=1e-6).save_model(tmp_path / "first")
    for held_out in (None, rows(OTHERS)):
        trainer = trained(start(tmp_path / "first", {"r": 2}), tmp_path, data=(rows(TEXTS), held_out))
        assert "name it as `base`" in sets_for(trainer, (None, None)).describe().doubt


def test_each_tag_of_a_multi_label_classifier_is_a_class():
    model = words.classifier(num_labels=3, problem_type="multi_label_classification")
    tags = [[1.0, float(index % 2), float(index == 3)] for index in range(12)]
    sets = sets_for(model, [(TEXTS, tags), (OTHERS, tags)], tokenizer=TOKENIZER)
    assert sets.classes()[1].tolist() == tags
