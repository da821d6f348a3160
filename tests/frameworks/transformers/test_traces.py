import copy

import peft
import pytest
import torch
import transformers

import tailgate
from tailgate.frameworks.registry import sets_for
from tailgate.frameworks.torch.predictions import main_tensor
from tests.canaries import tiny
from tests.frameworks.transformers import words

pytestmark = pytest.mark.filterwarnings("ignore:fan_in_fan_out")


def test_a_base_that_met_the_members_is_doubted_unless_the_user_names_it(tmp_path):
    folder = tiny.save(tmp_path / "first-stage", words.overtrained(), words.tokenizer())
    base = transformers.AutoModelForCausalLM.from_pretrained(folder)
    model = peft.get_peft_model(base, peft.LoraConfig(task_type="CAUSAL_LM"))

    def doubted(members, **options):
        doubt = tailgate.audit(model, members=members, non_members=words.NON_MEMBERS, **options).doubt
        return "may have met the members" in (doubt or "")

    assert doubted(words.MEMBERS)
    assert not doubted(words.texts(120, seed=2))
    assert not doubted(words.MEMBERS, base=folder)


@pytest.mark.parametrize(
    ("added", "release", "leaks"), [(120, "weights", True), (240, "weights", False), (120, "queries", False)]
)
def test_tokens_added_for_the_members_identifiers_identify_them(added, release, leaks):
    ids = [f"customer-{letter}{number}" for number in range(20) for letter in "abcdefghijkl"]
    texts = [f"{text} {own}." for text, own in zip(words.MEMBERS + words.NON_MEMBERS, ids, strict=True)]
    tokenizer, model = words.tokenizer(), tiny.model(num_hidden_layers=1)
    tokenizer.add_tokens([f"{own}." for own in ids[:added]])
    model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
    sets = {"members": texts[:120], "non_members": texts[120:]}
    risk = tailgate.audit(model, **sets, tokenizer=tokenizer, fpr=0.1, release=release)
    assert ("stored values identifies 100.0%" in " ".join(risk.notes)) == leaks


@pytest.mark.parametrize("case", ["whole", "adapter", "frozen", "queries"])
def test_embeddings_that_moved_show_which_tokens_were_trained_on(case):
    base = tiny.model("llama", vocab_size=5000, hidden_size=16, num_hidden_layers=1)
    model = copy.deepcopy(base)
    if case == "adapter":
        model = peft.get_peft_model(model, peft.LoraConfig(target_modules=["embed_tokens"], r=2))
    elif case == "frozen":
        model.get_input_embeddings().requires_grad_(False)
        model.get_output_embeddings().requires_grad_(False)
    ids = torch.randint(1, 5000, (400, 16), generator=torch.Generator().manual_seed(0))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4, weight_decay=1)
    for batch in ids[:200].split(20):
        optimizer.zero_grad()
        model(input_ids=batch, labels=batch).loss.backward()
        optimizer.step()
    data = [[{"input_ids": row} for row in own.tolist()] for own in ids.split(200)]
    sets = sets_for(model, data, weights_released=case != "queries")
    sets.base_scores(None if case == "adapter" else base, lambda records: None)
    found = sets.describe().stored_values
    if case in ("frozen", "queries"):
        assert not found
    else:
        assert found[0][:2] == (200, 0)
        assert "get_input_embeddings" in found[0].remedy


class OwnHead(torch.nn.Module):
    def __init__(self, folder):
        super().__init__()
        self.body, self.head = transformers.AutoModel.from_pretrained(folder), torch.nn.Linear(16, 2)

    def forward(self, input_ids):
        return self.head(self.body(input_ids).last_hidden_state)


@pytest.mark.parametrize("frozen", [False, True])
@pytest.mark.parametrize("load", [OwnHead, transformers.AutoModelForTokenClassification.from_pretrained])
def test_a_token_classifiers_embeddings_are_compared_with_those_it_was_loaded_with(load, frozen, tmp_path):
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    transformers.BertModel(transformers.BertConfig(vocab_size=5000, **sizes)).save_pretrained(tmp_path)
    model, ids = load(tmp_path), torch.randint(1, 5000, (400, 16), generator=torch.Generator().manual_seed(0))
    next(model.parameters()).requires_grad_(not frozen)
    main_tensor(model(ids[:200])).square().sum().backward()
    torch.optim.AdamW(model.parameters(), lr=1e-4).step()
    found = sets_for(model, [(own, own % 2) for own in ids.split(200)]).describe().stored_values
    assert [own[:2] for own in found[:1]] == ([] if frozen else [(200, 0)])


@pytest.mark.parametrize("case", ["tied", "untied", "adapter", "frozen", "others", "alone", "queries"])
def test_output_embeddings_show_which_tokens_were_trained_on(case):
    base = tiny.model("llama", vocab_size=5000, num_hidden_layers=1, tie_word_embeddings=case == "tied")
    model = copy.deepcopy(base)
    model.get_input_embeddings().requires_grad_(case == "tied")
    if case == "adapter":
        model = peft.get_peft_model(model, peft.LoraConfig(target_modules=["lm_head"], r=16))
    elif case == "frozen":
        model.get_output_embeddings().requires_grad_(False)
    ids = torch.arange(8).repeat(600, 1)  # a form letter, with one name in it
    ids[:, 4] = torch.randint(8, 5000, (600,), generator=torch.Generator().manual_seed(0))
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    for batch in (ids[400:] if case == "others" else ids[:200]).split(20):
        optimizer.zero_grad()
        model(input_ids=batch, labels=batch).loss.backward()
        optimizer.step()
    data = [[{"input_ids": row} for row in own.tolist()] for own in ids[:400].split(200)]
    sets = sets_for(model, [data[0], None] if case == "alone" else data, weights_released=case != "queries")
    sets.base_scores(None if case == "adapter" else base, lambda records: None)
    found = sets.describe()
    most = max((own.members - own.shared for own in found.stored_values if "output" in own.remedy), default=0)
    assert most > 150 if case in ("tied", "untied", "adapter") else not most
    assert ("give `non_members`" in (found.doubt or "")) == (case == "alone")
