"""The commands that try an LLM by itself, with no study."""

import itertools
import json
from typing import Annotated

import typer
from typer import Option

from llmabm import InputError, doctor
from llmabm.batch.plans.studies import load_study
from llmabm.cli import display
from llmabm.cli.options import JSON, LLM, LLMOptions, MaxCost, pairs
from llmabm.competence import SKILLS, SkillScore, measure_competence
from llmabm.llm import Budget, Session
from llmabm.llm.spec import from_spec
from llmabm.models import MAIN_STUDIES

app = typer.Typer()


@app.command("doctor")
def _doctor(llm: LLM = None, llm_option: LLMOptions = None) -> None:
    """Check the installation, and try an LLM with a few calls."""
    trials = doctor.trials(from_spec(llm, pairs("--llm-option", llm_option or []))) if llm else ()
    for name, result in itertools.chain(doctor.installation(), trials):
        print(f"{name:<20}{display.one_line(result)}", flush=True)


@app.command("competence")
def _competence(
    llm: LLM = None,
    llm_option: LLMOptions = None,
    skill: Annotated[
        list[str] | None, Option(metavar="NAME", help=f"Test only this skill: {', '.join(SKILLS)}.")
    ] = None,
    max_cost: MaxCost = None,
    as_json: JSON = False,
) -> None:
    """Test an LLM on the skills that simulations need.

    Each skill has 48 short questions.
    """
    if not llm:
        raise InputError("Name the LLM to test, as in --llm hf:HuggingFaceTB/SmolLM2-360M-Instruct.")
    backend = from_spec(llm, pairs("--llm-option", llm_option or []))
    with Session(None, Budget(max_cost=max_cost)) as session, display.meter("starting") as show:
        scores = measure_competence(backend, skill or None, session=session, progress=show)
    missing = {name: score.missing for name, score in scores.items() if score.missing}
    if as_json:
        skills = {name: {"score": s.score, "ci": s.ci, "n": s.n, "chance": s.chance} for name, s in scores.items()}
        print(json.dumps({"skills": skills} | ({"missing": missing} if missing else {})))
        return
    dtype = backend.identity().get("dtype")
    print(display.one_line(f"{llm} in {dtype}" if dtype else backend), end="\n\n")
    display.show_table([_row(name, score) for name, score in scores.items()], align="<")
    print("\nAn LLM has a skill, or lacks it, if the interval is above or below halfway from chance to 1.")
    if missing:
        print(f"{sum(missing.values())} questions got no usable answer, and are not counted.")
    for study in MAIN_STUDIES:
        needed = load_study(study).model.needed_skills
        if lacked := [name for name in needed if name in scores and scores[name].verdict == "lacks"]:
            print(f"Caution: the study {study} needs {', '.join(lacked)}.")


def _row(name: str, score: SkillScore) -> dict[str, object]:
    return {
        "skill": name,
        "score": "" if score.score is None else f"{score.score:.2f}",
        "95% interval": "{:.2f} to {:.2f}".format(*score.ci),
        "n": score.n,
        "chance": f"{score.chance:.2f}",
        "verdict": score.verdict,
        "": SKILLS[name].description,
    }
