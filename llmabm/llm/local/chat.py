"""From messages to tokens, in a way that keeps the messages' text from becoming control tokens."""

import itertools
import re
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

from llmabm.errors import InputError
from llmabm.llm.local.template import Template
from llmabm.llm.protocol import Message, ScoreRequest

Tokens = tuple[int, ...]

# A noncharacter, which breaks up a control string in a message while the template is applied.
_GUARD = "\ufdd0"


class Continuation(NamedTuple):
    """Asks for the log-probability of ``tokens[start:]``, followed by any one of ``endings`` if given."""

    tokens: Tokens
    start: int
    endings: Tokens = ()


class Chat:
    def __init__(self, tokenizer: Any, end_tokens: Sequence[int]) -> None:
        self.tokenizer, self.end_tokens = tokenizer, tuple(sorted(set(end_tokens)))
        self._encoding = threading.Lock()  # split_special_tokens sets a flag on the shared tokenizer.
        added = tokenizer.added_tokens_decoder
        # Some control tokens, such as <think>, are not marked special. Mark them, so they can be split too.
        markup = [token for token in added.values() if not token.special and re.fullmatch(r"<.+>|\[.+\]", str(token))]
        tokenizer.add_tokens([str(token) for token in markup], special_tokens=True)
        controls = {str(token) for token in added.values() if token.special or token in markup}
        self.template = Template(tokenizer)
        self._control, self._guarded = _any_of(controls), _any_of(controls | self.template.switches)
        # A template writes its own start token. Without one, begin as the tokenizer begins any text.
        starts_with_bos = tokenizer("a")["input_ids"][0] == tokenizer.bos_token_id
        self._start = (tokenizer.bos_token_id,) if starts_with_bos and not tokenizer.chat_template else ()

    def encode(self, messages: Sequence[Message], prefill: str) -> Tokens:
        """The prompt. Spaces at the end of the prefill are dropped: they belong to the next token."""
        return self._tokenize(self._render(messages) + self._guard(prefill.rstrip(" ")))

    def decode(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    def continuations(self, request: ScoreRequest) -> list[Continuation]:
        """Each option, tokenized together with the prompt as the model would have met it in training."""
        prefill = request.prefill.rstrip(" ")
        text = self._render(request.messages) + self._guard(prefill)
        joins_directly = not prefill or (prefill == request.prefill and prefill[-1] in "\n\"'([{*$")
        space = "" if joins_directly else " "
        prompt = self._tokenize(text)
        wholes = [self._tokenize(text + space + self._guard(option)) for option in request.options]
        if len(set(wholes)) < len(wholes):
            raise InputError(f"This LLM's tokenizer cannot tell the options {list(request.options)} apart.")
        # An option may merge with the prompt's last token; then scoring starts where the two part.
        shared = itertools.takewhile(lambda column: len(set(column)) == 1, zip(prompt, *wholes, strict=False))
        start = max(1, len(list(shared)))
        endings = self._endings(request.options)
        return [Continuation(whole, start, endings) for whole in wholes]

    def _endings(self, options: Sequence[str]) -> Tokens:
        """The ways to end an answer, where one option begins another and "1" must not count for "10"."""
        rests = [
            long[len(short) :] for short in options for long in options if long != short and long.startswith(short)
        ]
        if not rests:
            return ()
        marks = [mark for mark in ".\n" if not any(rest.startswith(mark) for rest in rests)]
        # After a digit, because some tokenizers write a mark at the start of a text differently.
        return tuple(sorted({*self.end_tokens, *(self._tokenize(f"1{mark}")[-1] for mark in marks)}))

    def _render(self, messages: Sequence[Message]) -> str:
        return self.template.prompt([{"role": role, "content": self._guard(content)} for role, content in messages])

    def _guard(self, text: str) -> str:
        text = text.replace(_GUARD, "\ufffd").encode(errors="replace").decode()
        return self._guarded.sub(lambda control: _GUARD.join(control[0]), text)

    def _tokenize(self, text: str) -> Tokens:
        if _GUARD not in text:
            return (*self._start, *self._ids(text, split_controls=False))
        tokens = list(self._start)
        for index, part in enumerate(self._control.split(text)):
            is_control = index % 2 == 1
            plain = part.replace(_GUARD, "")
            tokens += self._ids(plain, split_controls=not is_control)
        return tuple(tokens)

    def _ids(self, text: str, split_controls: bool) -> list[int]:
        with self._encoding:
            return list(self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=split_controls))


def _any_of(texts: set[str]) -> re.Pattern[str]:
    return re.compile(f"({'|'.join(map(re.escape, sorted(texts, key=len, reverse=True))) or '(?!)'})")
