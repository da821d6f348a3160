"""Scores of plain texts, for tests to compare with."""

from tailgate.frameworks.torch.state import unwrapped
from tailgate.frameworks.transformers.language import token_losses
from tailgate.frameworks.transformers.tokens import context_length, tokenize


def text_losses(model, tokenizer, texts, *, prompts=None):
    """Score each text, after its prompt if there are prompts, as far as the model's context reaches."""
    longest = context_length(unwrapped(model), tokenizer)
    return token_losses(model, [record.first(longest) for record in tokenize(tokenizer, texts, prompts)])
