"""The manifest in words: a paragraph that a paper can quote, and what a reader must be warned of."""

import dataclasses
import textwrap
from collections.abc import Sequence
from typing import Any

from llmabm.batch.plans.forks import what_changed
from llmabm.competence import SKILLS, known
from llmabm.errors import counted
from llmabm.llm.protocol import MIN_MASS
from llmabm.llm.records import mixed_upstreams
from llmabm.results import describe
from llmabm.versions import writer_of

_QUANTISING_SHIFTS = {"int8": "up to 0.04 on average", "int4": "up to 0.2 on average"}


def methods_paragraph(manifest: dict[str, Any], about_model: str, defaults: dict[str, Any]) -> str:
    given = manifest["parameters"].items()
    changed = {name: value for name, value in given if name in ("temperature", "top_p") or value != defaults.get(name)}
    name, mesa = manifest["study"]["name"], manifest["versions"].get("mesa")
    sentences = [
        f"We ran the model {name} in {writer_of(manifest)}, on Mesa {mesa}.",
        about_model,
        f"It had {describe(changed, longest=400)}; other parameters were at their defaults." if changed else "",
    ]
    if manifest["vary"]:
        varied = (
            f"{name} over {textwrap.shorten(', '.join(map(str, values)), 400)}"
            for name, values in manifest["vary"].items()
        )
        sentences.append(f"We varied {'; and '.join(varied)}.")
    if conditions := manifest.get("conditions"):
        each = "; ".join(f"{name}, with {describe(own, longest=400)}" for name, own in conditions.items())
        sentences.append(f"The conditions, of which the first was the control, were {each}.")
    sentences += map(what_changed, manifest.get("forks", []))
    if manifest.get("rewording"):
        sentences.append(f"Prompts were sent with this change: {manifest['rewording']}.")
    if (runs := len(manifest["seeds"])) > 1:
        sentences.append(
            f"Each setting was run {runs} times, on one list of seeds that begins with {manifest['seed']}."
        )
    else:
        sentences.append(f"The seed was {manifest['seed']}.")
    for used in manifest["models"]:
        sentences += _about_llm(used)
    sentences.append("Every prompt and reply is stored with the run." if manifest["models"] else "No LLM was asked.")
    return " ".join(filter(None, sentences))


def lacked_skills(models: list[dict[str, Any]], needed: Sequence[str]) -> list[dict[str, Any]]:
    """Each needed skill that one of a manifest's models is known to lack, with the evidence."""
    return [
        {"llm": used["name"], "skill": skill, "meaning": SKILLS[skill].description, **dataclasses.asdict(score)}
        for used in models
        for skill, score in known.lacking(used["name"], used["identity"], needed).items()
    ]


def cautions(manifest: dict[str, Any]) -> list[str]:
    lines = [
        f"This study needs skill in {each['meaning']}, which {each['llm']} lacks: it got "
        f"{each['right']} of {each['n']} test questions right, where chance gets {each['chance'] * each['n']:.0f}. "
        "`llmabm competence` tests other LLMs."
        for each in manifest.get("lacked_skills", [])
    ]
    lines += map(_about_the_first_option, manifest.get("first_option_leans", []))
    for used in manifest["models"]:
        lines += _about_calibration(used)
        if used["fingerprint_changed"]:
            seen = ", ".join(f"{name} ({count:,} replies)" for name, count in used["fingerprints"].items())
            lines.append(
                f"The fingerprint of {used['name']} changed during the run, so the LLM itself may have changed: {seen}."
            )
        if len(upstreams := used.get("upstreams", {})) > 1:
            lines.append(mixed_upstreams(used["name"], (f"{name} ({n:,} replies)" for name, n in upstreams.items())))
        if used["missing"]:
            lines.append(f"{used['missing']:,} of the answers from {used['name']} are missing.")
        if under_floor := used.get("under_floor"):
            lines.append(
                f"In {under_floor:,} of {used['scored']:,} scored questions, {used['name']} put too little of its "
                "probability on the options, so those scores were not used. It may not understand the prompt. "
                "`llmabm calls` marks these questions 'under floor'."
            )
        if used["low_mass"]:
            lines.append(
                f"In {used['low_mass']:,} of {used['scored']:,} scored questions, {used['name']} put under "
                f"{MIN_MASS:.0%} of its probability on the options. Those scores were used, because those questions "
                "have a lower min_mass, as a game master's do. `llmabm calls` marks them 'low mass'."
            )
        # A calibration was fitted and tested in its dtype, and takes no other.
        dtype = None if "calibrated" in used["identity"] else used["identity"].get("dtype")
        if used["scored"] and dtype in ("bfloat16", "float16"):
            lines.append(
                f"{used['name']} ran in {dtype}, which can move a log-odds by 0.1 or more before it is divided by "
                "the temperature. The LLM option dtype=float32 avoids that, in twice the memory."
            )
        if dtype in _QUANTISING_SHIFTS:
            lines.append(
                f"{used['name']} was quantised to {dtype}. In the LLMs measured, that moved an option's probability "
                f"by {_QUANTISING_SHIFTS[dtype]}. A low temperature enlarges the error. "
                "The LLM option dtype=float32 avoids that, in several times the memory."
            )
        lines += used["notes"]
    return list(dict.fromkeys(lines))


def _about_the_first_option(lean: dict[str, Any]) -> str:
    among = f" among {textwrap.shorten(', '.join(lean['options']), 100)}" if lean["options"] else ""
    found = f"In the {lean['purpose']!r} questions{among}, {lean['llm']} gave the first option {lean['as_listed']:.0%}"
    remedy = "Pass balance=True to the question, which removes the effect of order, or use another LLM."
    if lean["reversed"] is None:
        return f"{found} of its answers. They could not be asked in another order, so its place may be why. {remedy}"
    return (
        f"{found} of its answers. With the order reversed in {counted(lean['asked_again'], 'question')}, it gave the "
        f"new first option {lean['reversed']:.0%}. So these answers mostly follow an option's place, and not what it "
        f"says. {remedy}"
    )


def _about_calibration(used: dict[str, Any]) -> list[str]:
    return [f"{used['name']} is {about}"] if (about := used["identity"].get("calibrated")) else []


def _about_llm(used: dict[str, Any]) -> list[str]:
    identity = used["identity"]
    pinned = [f"{name} {identity[name]}" for name in ("revision", "dtype") if name in identity]
    pinned += [f"reported as {name}" for name in used["fingerprints"]]
    pinned += [f"served by {name}" for name in used.get("upstreams", {})]
    sentences = [f"Agents asked {used['name']}{f' ({pins})' if (pins := ', '.join(pinned)) else ''}."]
    sentences += _about_calibration(used)
    if used["scored"]:
        sentences.append(
            f"For {used['scored']:,} questions it gave each option's log-probability, from which the simulation "
            f"drew at the stated temperature; the options held {used['mean_mass']:.0%} of the probability on average."
        )
    if under_floor := used.get("under_floor"):
        sentences.append(f"In {under_floor:,} of those questions they held too little, and the scores were not used.")
    if used["low_mass"]:
        sentences.append(f"In {used['low_mass']:,} they held under {MIN_MASS:.0%}, and the scores were used even so.")
    if used["sampled"]:
        sentences.append(f"For {used['sampled']:,} decisions a reply was sampled and parsed.")
    sentences.append(
        f"Retried calls numbered {used['retried']:,}, invalid replies {used['invalid']:,} and missing answers "
        f"{used['missing']:,}."
    )
    return [*sentences, *used["notes"]]
