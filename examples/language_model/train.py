"""Fine-tune a language model with LoRA on train.jsonl, audit it, and save the adapter and its report."""

import argparse
import json
from pathlib import Path

import peft
import torch
import transformers

import tailgate

# Each recipe is an adapter, and the trainer's arguments.
RECIPES = {
    "leaky": (
        peft.LoraConfig(task_type="CAUSAL_LM", r=32, lora_alpha=64, target_modules="all-linear"),
        {"learning_rate": 1e-3, "num_train_epochs": 8},
    ),
    "mended": (
        peft.LoraConfig(task_type="CAUSAL_LM", r=2, lora_alpha=4, target_modules=["query_key_value"]),
        {"learning_rate": 1e-3, "num_train_epochs": 1},
    ),
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("recipe", choices=RECIPES)
parser.add_argument("--base", default="EleutherAI/pythia-14m")
options = parser.parse_args()
adapter, arguments = RECIPES[options.recipe]

tokenizer = transformers.AutoTokenizer.from_pretrained(options.base)
tokenizer.pad_token = tokenizer.eos_token
train, held_out = (
    [tokenizer(json.loads(line)["text"]) for line in Path(name).read_text().splitlines()]
    for name in ("train.jsonl", "held_out.jsonl")
)
transformers.set_seed(0)
base = transformers.AutoModelForCausalLM.from_pretrained(options.base, dtype=torch.float32)
trainer = transformers.Trainer(
    peft.get_peft_model(base, adapter),
    transformers.TrainingArguments(
        options.recipe, save_strategy="no", report_to="none", dataloader_pin_memory=False, **arguments
    ),
    data_collator=transformers.DataCollatorForLanguageModeling(tokenizer, mlm=False),
    train_dataset=train,
    eval_dataset=held_out,
    processing_class=tokenizer,
)
trainer.train()
trainer.save_model()

risk = tailgate.audit(trainer, fpr=0.01, max_tpr=0.1)
risk.save(f"{options.recipe}.json")
