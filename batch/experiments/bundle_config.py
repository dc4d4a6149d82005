"""A manifest as a config file, with which a bundle's reader can make the same runs on live LLMs."""

import json
import shlex
from typing import Any

import tomli_w

from llmabm.batch.plans.forks import PROMPT
from llmabm.batch.plans.plan import CONDITION, replicate_seeds
from llmabm.batch.plans.studies import load_study
from llmabm.llm.replay import spec_and_options
from llmabm.models import STUDIES
from llmabm.parameters import leaves


def config_text(manifest: dict[str, Any]) -> str:
    """TOML has no None, so comments give those settings."""
    identities = {used["name"]: used["identity"] for used in manifest["models"]}
    llms: dict[str, dict[str, Any]] = {}
    flags: list[str] = []
    study = manifest["study"]["name"]
    fields = load_study(study).model.Params.model_fields if study in STUDIES else {}

    def named(llm: str, alias: str | None = None) -> str:
        spec, options = spec_and_options(llm, identities.get(llm, {}))
        if options or alias:
            entry = {"spec": spec, **options}
            alias = alias or next((key for key in llms if llms[key] == entry), f"llm{len(llms) + 1}")
            llms[alias] = entry
        return alias or spec

    def settings(values: dict[str, Any], flag: str) -> dict[str, Any]:
        kept = {}
        for name, value in values.items():
            if value is None and name in fields and fields[name].default is None:
                continue
            if None in leaves(value):
                flags.append(f"# {flag} {shlex.quote(f'{name}={json.dumps(value)}')}")
            elif name != "llm":
                kept[name] = value
            else:
                kept[name] = list(map(named, value)) if isinstance(value, list) else named(value)
        return kept

    for text, llm in manifest.get("llms", {}).items():
        named(llm, None if ":" in text else text)
    config = settings(({"llm": manifest["llm"]} if manifest["llm"] else {}) | manifest["parameters"], "--set")
    vary, seeds = dict(manifest["vary"]), manifest["seeds"]
    if seeds == replicate_seeds(manifest["seed"], len(seeds)):
        config |= {"seed": manifest["seed"]} | ({"runs": len(seeds)} if manifest["kind"] == "sweep" else {})
    else:
        vary["seed"] = seeds
    if conditions := manifest.get("conditions"):
        del vary[CONDITION]
        config["conditions"] = {name: settings(own, f"In {name!r} alone:") for name, own in conditions.items()}
    tables = {"vary": settings(vary, "--vary"), PROMPT.rstrip("."): manifest["prompts"], "llms": llms}
    claims = [each["claim"] for each in manifest.get("claims", []) if not each["withdrawn"]]
    tables["claims"] = [claim for claim in claims if None not in leaves(claim)]
    heading = ["# TOML has no None. Where it is not the model's default, add these:", *flags, "\n"] if flags else []
    return "\n".join(heading) + tomli_w.dumps(config | {name: table for name, table in tables.items() if table})
