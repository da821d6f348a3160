"""Token losses from an OpenAI-style server that returns the log-probabilities of a prompt, such as vLLM."""

from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from tailgate.errors import InputError
from tailgate.membership.losses import Floats
from tailgate.runtime.progress import progress
from tailgate.systems.base import Request, Turn
from tailgate.systems.calling import Limits
from tailgate.systems.config import HttpConfig
from tailgate.systems.http import Http


def token_losses_from_server(
    texts: Iterable[str | Sequence[int]],
    *,
    base_url: str,
    model: str,
    api_key_env: str | None = None,
    concurrency: int = 8,
) -> list[Floats]:
    """Ask a server for the loss of each token of each text, for `tailgate.estimate`.

    Every text is sent to the server. A text's first token has no loss.

    Args:
        texts: Each record exactly as it was trained, with any chat template applied; or its token ids.
        base_url: The address that `/completions` follows, such as `http://localhost:8000/v1`.
        model: The name that the server gives the fine-tuned model, or its base.
        api_key_env: The environment variable that holds the key.
        concurrency: How many calls are under way at once.
    """
    prompts = [text if isinstance(text, str) else np.asarray(text).tolist() for text in texts]
    if isinstance(texts, str) or not all(prompts) or concurrency < 1:
        raise InputError("give a list of texts, none of them empty, and a concurrency of 1 or more.")
    # Not every server takes a limit of 0 new tokens.
    body = {
        "model": model,
        "prompt": "{{input}}",
        "echo": True,
        "logprobs": 1,
        "max_tokens": 1,
        "temperature": 0,
    }
    headers = {"Authorization": f"Bearer ${{{api_key_env}}}"} if api_key_env else {}
    address, mark, query = base_url.partition("?")
    config = HttpConfig(url=f"{address.rstrip('/')}/completions{mark}{query}", body=body, headers=headers)
    waiting = deque(Request((Turn(prompt),), str(index)) for index, prompt in enumerate(prompts))
    losses: dict[int, Floats] = {}
    server = Http(config, Limits(concurrency))
    with progress("Texts", len(prompts)) as advance, closing(server.replies(waiting)) as batches:
        for request, reply in (pair for batch in batches for pair in batch):
            if reply.error:
                raise InputError(f"texts: the one at index {request.id} was not scored. {reply.error}")
            losses[int(request.id)] = _prompt_losses(reply.output)
            advance(1)
    return [losses[index] for index in range(len(prompts))]


def _prompt_losses(response: Any) -> Floats:
    """Read the prompt's part of `token_logprobs`, which starts with null. Some servers ignore `echo`."""
    match response:
        case {
            "choices": [{"logprobs": {"token_logprobs": [None, *values]}}],
            "usage": {"prompt_tokens": int(count)},
        }:
            values = values[: count - 1]
            if len(values) == count - 1 and all(isinstance(value, int | float) for value in values):
                return -np.array(values, float)
    raise InputError(
        "base_url: the server does not return the log-probabilities of a prompt's tokens. It must support "
        "`echo` with `logprobs` on /completions, as vLLM does."
    )
