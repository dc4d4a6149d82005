"""From a respondent's attributes to a persona."""

from collections.abc import Collection
from pathlib import Path

from llmabm.prompts import Prompts, read_toml
from llmabm.respondents.codebook import Codebook
from llmabm.respondents.reading import Respondent

PROMPTS = Path(__file__).with_name("prompts.toml")
"""List it in a model's ``prompts_file`` to have these sentences recorded with a run, and open to overrides."""


def persona(
    who: Respondent,
    codebook: Codebook,
    prompts: Prompts | None = None,
    kinds: Collection[str] = ("demographic", "political"),
) -> str:
    """The sentences that tell an LLM who a respondent is.

    Args:
        who: One of a sample's ``respondents``.
        codebook: That sample's ``codebook``.
        prompts: A model's prompts, which must include those in ``PROMPTS``. None takes those as they stand.
        kinds: The kinds of attribute to include, besides "always".

    Returns:
        The year, and a sentence for each such attribute, as one paragraph. One that is missing is left out.

    Raises:
        InputError: ``prompts`` lacks a sentence that is needed.
    """
    prompts = prompts or Prompts(read_toml(PROMPTS))
    sentences = [] if codebook.year is None else [prompts("says_year", value=codebook.year)]
    for name, attribute in codebook.attributes.items():
        if name in who.words and attribute.kind in (*kinds, "always"):
            says = Prompts({f"says_{name}": attribute.says}) if attribute.says else prompts
            sentences.append(says(f"says_{name}", value=who.words[name]))
    return " ".join(sentences)
