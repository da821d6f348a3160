"""Scores of plain texts, for tests to compare with."""

from tailgate.frameworks.torch.state import evaluating
from tailgate.frameworks.transformers.language import token_scores
from tailgate.frameworks.transformers.tokens import tokenize


def text_scores(model, tokenizer, texts, *, prompts=None):
    """Score each text, after its prompt if there are prompts."""
    with evaluating(model):
        return token_scores(model, tokenize(tokenizer, texts, prompts))[0]
