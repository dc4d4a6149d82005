"""Putting the probes to an LLM, by the path that any agent's questions take."""

from collections.abc import Callable, Iterable

from llmabm.agent import LLMAgent
from llmabm.competence import known
from llmabm.competence.probes import SKILLS, Probe, probes
from llmabm.competence.scores import SkillScore
from llmabm.errors import MissingAnswer, unknown
from llmabm.llm import Backend, Session
from llmabm.model import LLMModel

_LONGEST_SENTENCE = 40


class _Candidate(LLMAgent):
    async def answer(self, probe: Probe, skill: str) -> bool | None:
        """Whether its likeliest answer is right, or None if there is no usable one."""
        try:
            if not probe.options:
                text = await self.say(
                    probe.prompt, max_tokens=_LONGEST_SENTENCE, allow_cut=True, prefill=probe.prefill, purpose=skill
                )
                said = {word for word in probe.right + probe.wrong if word.lower() in text.lower()}
                return said == set(probe.right)
            if probe.options[0].isdigit():
                ends = int(probe.options[0]), int(probe.options[-1])
                rating = await self.rate(probe.prompt, *ends, prefill=probe.prefill, instruct=False, purpose=skill)
                return str(rating) in probe.right
            choice = await self.choose(
                probe.prompt, probe.options, prefill=probe.prefill, instruct=False, purpose=skill
            )
        except MissingAnswer:
            return None
        return choice in probe.right


def measure_competence(
    llm: str | Backend,
    skills: Iterable[str] | None = None,
    *,
    session: Session | None = None,
    progress: Callable[[float, str], None] | None = None,
) -> dict[str, SkillScore]:
    """Score an LLM on each skill. The scores are kept in the cache folder, so that reports can warn of a lack.

    Args:
        llm: A spec such as "hf:NAME", or a back end.
        skills: Names from ``SKILLS``; by default, all that the back end can be asked.
        session: Where calls are stored, and their budget. A local LLM's are cached in any case.
        progress: Called before each skill, with the share done and the skill's name.

    Returns:
        A score for each skill, by name.

    Raises:
        InputError: A skill or the LLM is unknown.
        MissingAnswer: No test question got a usable answer.
    """
    names = list(SKILLS if skills is None else dict.fromkeys([skills] if isinstance(skills, str) else skills))
    for name in names:
        if name not in SKILLS:
            raise unknown("skill", name, SKILLS)
    session, scores = session or Session(), {}
    source = session.source(llm)
    if skills is None and type(source.backend).generate is Backend.generate:
        names = [name for name in names if probes(name)[0].options]
    for done, name in enumerate(names):
        if progress:
            progress(done / len(names), name)
        model = LLMModel(llm=llm, session=session, seed=0, temperature=0)
        marks = model.think_together(
            _Candidate(model, persona=each.persona).answer(each, name) for each in probes(name)
        )
        missing = marks.count(None)
        scores[name] = SkillScore(marks.count(True), len(marks) - missing, SKILLS[name].chance, missing)
    if names and not any(score.n for score in scores.values()):
        raise MissingAnswer(f"No reply from {source.name} held a usable answer. Try `llmabm doctor` on it.")
    if source.identity:
        known.keep(source.identity, scores)
    return scores
