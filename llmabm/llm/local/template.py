"""A model's chat template, made to give the same prompt every day, and to end where the answer begins."""

import contextlib
import functools
import re
from typing import Any

import jinja2

from llmabm.errors import InputError

Turns = list[dict[str, str]]

# Llama 3.1's template has this date written in. Others print today's, which would give another prompt every day.
_DATE = {"%Y": "2024", "%y": "24", "%B": "July", "%b": "Jul", "%m": "07", "%-m": "7", "%d": "26", "%-d": "26"}
_DATE |= {"%A": "Friday", "%a": "Fri", "%H": "12", "%M": "00", "%S": "00"}
_REPLACEMENTS = "".join(f' | replace("{code}", "{text}")' for code, text in _DATE.items())
_FIXED_CLOCK = "{% macro strftime_now(format) %}{{ format" + _REPLACEMENTS + " }}{% endmacro %}"
# Plain words that a template may obey when it finds them in a message.
_SWITCHES = ("/think", "/no_think", "/nothink", "/system_override")
_OPEN_REASONING = re.compile(r"([<\[])([\w:]*(?:think|thought|reasoning)\w*[>\]])(\s*)\Z", re.IGNORECASE)
_NO_CHANNEL_YET = "<|start|>assistant"


class Template:
    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._source: str = tokenizer.get_chat_template() if tokenizer.chat_template else ""
        self.switches = {word for word in _SWITCHES if re.search(f"[\"']{word}[\"']", self._source)}

    def prompt(self, turns: Turns) -> str:
        if not self._source:
            return "\n\n".join(turn["content"] for turn in turns) + "\n"
        attempts = [turns]
        if turns[0]["role"] == "system" and len(turns) > 1:  # Some templates refuse or drop a system message.
            merged = {**turns[1], "content": f"{turns[0]['content']}\n\n{turns[1]['content']}"}
            attempts.append([merged, *turns[2:]])
        problem = "it leaves out the first message"
        for attempt in attempts:
            try:
                text = self._apply(attempt, add_generation_prompt=True)
            except jinja2.TemplateError as error:
                problem = str(error)
            else:
                if all(word in text for word in turns[0]["content"].split()[:8]):
                    return text + self.way_to_answer
        raise InputError(f"The LLM's chat template cannot take these messages: {problem}")

    @functools.cached_property
    def way_to_answer(self) -> str:
        """What must follow the template's own prompt, where thinking cannot be switched off. Usually nothing."""
        question, answer = {"role": "user", "content": "Question?"}, {"role": "assistant", "content": "Answer!"}
        prompt = finished = ""
        with contextlib.suppress(jinja2.TemplateError):
            if self._source:
                prompt = self._apply([question], add_generation_prompt=True)
                finished = self._apply([question, answer], add_generation_prompt=False)
        if reasoning := _OPEN_REASONING.search(prompt):
            bracket, name, space = reasoning.groups()
            return f"{space}{bracket}/{name}{2 * space}"
        # Where a reply picks its channel, take the one that the template gives to a finished answer.
        before, found, _ = finished.partition(answer["content"])
        channel = before.removeprefix(prompt) if found and before.startswith(prompt) else ""
        if channel.endswith("|>"):
            return channel
        if prompt.endswith(_NO_CHANNEL_YET):
            raise InputError(
                "This LLM reasons before it answers, and its chat template shows no way to skip that. Use another LLM."
            )
        return ""

    def _apply(self, turns: Turns, add_generation_prompt: bool) -> str:
        try:
            text: str = self._tokenizer.apply_chat_template(
                turns,
                chat_template=_FIXED_CLOCK + self._source,
                tokenize=False,
                add_generation_prompt=add_generation_prompt,
                enable_thinking=False,
                thinking=False,
            )
        except (TypeError, ValueError, LookupError) as error:  # A template is a program, and can fail like one.
            raise jinja2.TemplateError(f"{type(error).__name__}: {error}") from None
        return text
