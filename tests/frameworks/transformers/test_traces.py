import peft
import pytest
import transformers

import tailgate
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
