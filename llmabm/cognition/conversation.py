"""Conversation among any agents: who speaks next, what they say, and when it ends."""

import inspect
import json
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

from llmabm.agent import LLMAgent
from llmabm.agent.history import history_of
from llmabm.agent.questions import label
from llmabm.cognition.wording import spoken
from llmabm.errors import InputError, MissingAnswer, unknown
from llmabm.llm.missing import refuse_missing
from llmabm.model.thinking import or_missing, together
from llmabm.prompts import Prompts

TOKENS_PER_TURN = 80


class Utterance(NamedTuple):
    """One turn of a conversation.

    Attributes:
        speaker: The agent.
        text: What it said.
    """

    speaker: Any
    text: str


Transcript: TypeAlias = Sequence[Utterance]
Turns: TypeAlias = Literal["round_robin", "random", "volunteer"] | Callable[[Transcript], Any]


def converse(
    speakers: Iterable[LLMAgent],
    topic: str = "",
    *,
    turns: Turns = "round_robin",
    max_turns: int = 6,
    until: Callable[[Transcript], Any] | None = None,
    speak: Callable[[Any, Transcript], Awaitable[str | None]] | None = None,
    record: bool = True,
) -> Coroutine[Any, Any, list[Utterance]]:
    """Have two or more agents talk. Await it in an agent, or hand several to ``LLMModel.think_together``.

    Args:
        speakers: Each is called by its ``name``, or else its number.
        topic: The setting and subject, which begins every prompt.
        turns: Who speaks next: "round_robin"; "random", anyone but the last speaker; "volunteer", one of those who say
            that they want to, until nobody does; or a function of the transcript that gives a speaker, or None to end.
        max_turns: It ends after so many.
        until: A function of the transcript. It ends after a turn for which this is true. This and ``turns`` may be
            ``async``.
        speak: Your own ``async`` function of the speaker and the transcript, which gives a line, or None to end.
        record: Whether each turn is a row of the table ``conversations``, and the whole is told to each speaker that
            keeps a ``History``.

    Returns:
        The transcript, once awaited. A turn with no usable reply is passed over, and its row has no text.

    Raises:
        InputError: There are not two speakers with different names, or ``turns`` is unknown.

    Example::

        talks = self.think_together(converse(group, "Should the town build a park?") for group in groups)
    """
    if isinstance(speakers, set | frozenset):  # Its order differs in every process.
        speakers = sorted(speakers, key=lambda each: getattr(each, "unique_id", 0))
    conversation = _Conversation(list(speakers), topic, turns, speak)
    running = conversation.converse(max_turns, until, record)
    conversation.model._await_check.made.append(running)
    return running


class _Conversation:
    def __init__(self, speakers: list[Any], topic: str, turns: Turns, speak: Callable[..., Any] | None) -> None:
        if len(speakers) < 2 or not all(isinstance(each, LLMAgent) for each in speakers):
            raise InputError("A conversation needs two or more LLMAgents.")
        self.names = {each: str(getattr(each, "name", "") or label(each)) for each in speakers}
        if len(set(self.names.values())) < len(speakers):
            raise InputError(f"Each speaker needs a name of its own, and these are {', '.join(self.names.values())}.")
        rules = {"round_robin": self.in_order, "random": self.at_random, "volunteer": self.a_volunteer}
        if not callable(turns) and turns not in rules:
            raise unknown("rule for turns", str(turns), rules)
        self.speakers, self.topic, self.model = speakers, topic, speakers[0].model
        self.prompts: Prompts = self.model.prompts
        self.next_speaker = turns if callable(turns) else rules[turns]
        self.speak = speak or self.next_line
        self.had_turns: list[Any] = []

    async def converse(self, max_turns: int, until: Callable[..., Any] | None, record: bool) -> list[Utterance]:
        lines, number = list[Utterance](), next(self.model._conversation_ids)
        for turn in range(1, max_turns + 1):
            if (speaker := await _called(self.next_speaker, tuple(lines))) is None:
                break
            if speaker not in self.names:
                raise InputError(f"The rule for turns must give one of the speakers, or None, not {speaker!r}.")
            if (text := await or_missing(self.speak(speaker, tuple(lines)))) is None:
                break
            self.had_turns.append(speaker)
            said = None if isinstance(text, MissingAnswer) else text
            refuse_missing(said, "A line of a conversation")
            if record:
                row = {"conversation": number, "turn": turn, "agent": speaker.unique_id, "name": self.names[speaker]}
                self.model._library_tables.add("conversations", row | {"text": said})
            if said is not None:
                lines.append(Utterance(speaker, said))
                if until and await _called(until, tuple(lines)):
                    break
        for speaker in self.speakers if record and lines else ():
            if history_of(speaker):
                LLMAgent.tell(speaker, self.so_far(speaker, lines))  # Its class may have a `tell` for other ends.
        return lines

    def in_order(self, lines: Transcript) -> Any:
        return self.speakers[len(self.had_turns) % len(self.speakers)]

    def at_random(self, lines: Transcript) -> Any:
        return self.speakers[0].random.choice(self.others())

    async def a_volunteer(self, lines: Transcript) -> Any:
        """Someone has to begin, so nobody is asked before the first line."""
        willing = self.others()
        if lines:
            wishes = await together(*(or_missing(self.wants_to_speak(each, lines)) for each in willing))
            willing = [each for each, wish in zip(willing, wishes, strict=True) if wish]
        return self.speakers[0].random.choice(willing) if willing else None

    def others(self) -> list[Any]:
        return [each for each in self.speakers if each not in self.had_turns[-1:]]

    async def wants_to_speak(self, speaker: LLMAgent, lines: Transcript) -> bool:
        prompt = f"{self.so_far(speaker, lines)}\n{self.prompts('llmabm_wants_to_speak')}"
        yes, no = self.prompts.labels("llmabm_yes", "llmabm_no")
        return await speaker.choose(prompt, [yes, no], shuffle=True, private=True, purpose="wants to speak") == yes

    async def next_line(self, speaker: LLMAgent, lines: Transcript) -> str:
        name, others = self.names[speaker], self.company(speaker)
        question = self.prompts("llmabm_speak_next" if lines else "llmabm_speak_first")
        reply = await speaker.say(
            f"{self.so_far(speaker, lines)}\n{question}",
            max_tokens=TOKENS_PER_TURN,
            stop="\n",
            allow_cut=True,
            prefill=f'{name}: "',
            check=lambda text: spoken(text, [name], others),
            private=True,
            purpose="speak",
        )
        return spoken(reply, [name], others)

    def company(self, speaker: Any) -> list[str]:
        return [name for each, name in self.names.items() if each is not speaker]

    def so_far(self, reader: Any, lines: Transcript) -> str:
        """Lines are quoted, so that no speaker's words can pass for another's turn."""
        others = self.prompts("llmabm_comma").join(self.company(reader))
        setting = self.prompts("llmabm_talking", name=self.names[reader], others=others)
        said = [f"{self.names[line.speaker]}: {json.dumps(line.text, ensure_ascii=False)}" for line in lines]
        return "\n".join(filter(None, [self.topic, setting, *said]))


async def _called(function: Callable[[Transcript], Any], lines: Transcript) -> Any:
    result = function(lines)
    return await result if inspect.isawaitable(result) else result
