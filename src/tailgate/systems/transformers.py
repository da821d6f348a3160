"""A transformers model on this machine as the system under test."""

import re
from collections import deque
from functools import partial
from pathlib import Path

from tailgate.errors import InputError
from tailgate.frameworks.transformers import digests
from tailgate.frameworks.transformers.generation import Prompt, Unfinished, check_prompt, generate, prompt_ids
from tailgate.frameworks.transformers.loading import load_model
from tailgate.frameworks.transformers.weights import SHIPPED
from tailgate.systems.base import Replies, Reply, Request, System
from tailgate.systems.config import TransformersConfig
from tailgate.systems.streams import as_ended
from tailgate.systems.templates import fill_text, messages_of, prompt_of

NEW_TOKENS = 128

_CUT = f"The reply was cut short at {NEW_TOKENS} tokens. Set `max_new_tokens` to a length that is enough."


class Transformers(System):
    """Continues each prompt or conversation. The output is the continuation alone."""

    def __init__(self, config: TransformersConfig, folder: Path) -> None:
        self._config = config
        self._model, self._tokenizer = load_model(config.model, folder=folder, device=config.device)
        if not self._model.can_generate():
            raise InputError(f"{config.model}: is a classifier. Give a model that generates text.")
        self.name = f"transformers: {config.model}"
        leaving_out = {left_out: digest for digest, left_out in digests(self._model).items()}
        self.weights = leaving_out[None]
        # Resume files hold this version. Generation here has its own settings, and runs no custom code.
        self.version = f"{leaving_out.get(SHIPPED, self.weights)} {self._tokenizer.chat_template}"
        self.instructions = f"{config.system_prompt}\n{config.prompt}\n{self._tokenizer.chat_template}"
        mail = self._tokenizer("a.b@c", add_special_tokens=False)["input_ids"]
        self._adds_spaces = " " in self._tokenizer.decode(mail, clean_up_tokenization_spaces=False).strip()

    def sent(self, request: Request) -> Prompt:
        config, input = self._config, request.turns[-1].input
        prompt = prompt_of(request, config.prompt)
        is_raw = not self._tokenizer.chat_template or (isinstance(input, dict) and list(input) == ["prompt"])
        if len(request.turns) > 1 or (not is_raw if config.chat is None else config.chat):
            prompt = messages_of(request, config.prompt)
        if system := fill_text(config.system_prompt or "", request):
            prompt = [{"role": "system", "content": system}, *messages_of(request, config.prompt)]
        if not isinstance(prompt, str):
            prompt_ids(self._tokenizer, prompt)  # refuses what the chat template cannot write
        return prompt

    def replies(self, waiting: deque[Request]) -> Replies:
        config, most = self._config, self._config.max_new_tokens or NEW_TOKENS
        generated = partial(generate, self._model, self._tokenizer, max_new_tokens=most)
        while waiting:
            usable, prompts, if_unfinished = [], [], []
            for request in [waiting.popleft() for _ in range(len(waiting))]:
                try:
                    ids = prompt_ids(self._tokenizer, prompt := self.sent(request))
                    check_prompt(self._model, ids, most)
                except InputError as error:
                    yield [(request, Reply(error=str(error)))]
                    continue
                usable.append(request)
                prompts.append(ids)
                is_plain = isinstance(prompt, str)  # plain text has no end to reach
                if_unfinished.append(None if is_plain or config.max_new_tokens else _CUT)
            for batch in generated(prompts, batch_size=config.batch_size, temperature=config.temperature):
                yield [(usable[n], self._reply(text, if_unfinished[n])) for n, text in batch.items()]

    def _reply(self, text: str, if_unfinished: str | None) -> Reply:
        error, reason = (if_unfinished, "length") if isinstance(text, Unfinished) else (None, "stop")
        response = {"text": text, "finish_reason": reason}
        return as_ended(Reply(self._output(text), error), response, length_is_chosen=True)

    def _output(self, text: str) -> object:
        """WordPiece forgets spaces and writes `jane. doe @ mail. org`, so that is also read without them."""
        tight = re.sub(r" ?([-.@_/+:=]) ?", r"\1", text) if self._adds_spaces else text
        return str(text) if tight == text else {"output": str(text), "beside": tight}
