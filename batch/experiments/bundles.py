"""``llmabm bundle``: one file from which a reviewer can read and replay a run."""

import hashlib
import io
import json
import os
import shlex
import warnings
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import tomli_w

from llmabm import InputError
from llmabm.batch.api import recorded_prompts
from llmabm.batch.experiments.continuing import finished
from llmabm.batch.experiments.robustness import ROBUSTNESS
from llmabm.batch.folders.archive import MOST_BYTES, MOST_FILES, RUN, SOURCE
from llmabm.batch.folders.folder import CALLS, MANIFEST, PROBES, REPORT, SUMMARY, RunFolder, read_json
from llmabm.batch.plans.forks import PARENT, PROMPT
from llmabm.batch.plans.plan import CONDITION, replicate_seeds
from llmabm.batch.plans.studies import load_study
from llmabm.files import write_whole
from llmabm.llm.replay import spec_and_options
from llmabm.models import STUDIES
from llmabm.results import describe
from llmabm.versions import writer_of

_TEMPLATES = Path(__file__).parent / "templates"


def bundle(folder: str | os.PathLike[str], out: str | os.PathLike[str], /, *, source: str | None = None) -> list[str]:
    """Pack a finished folder with its prompts, config, versions, source, a README and a reporting checklist.

    Args:
        folder: A run, sweep or fork. A check of robustness that lies in it goes along.
        out: The zip file to write. It may replace an earlier bundle.
        source: Your model's file, if it has moved since the run. It is read, and not run.

    Returns:
        The input files whose contents the bundle carries, which may be private.

    Raises:
        InputError: The folder has not finished, the source is not what ran, or it all comes to over 1 GB.
    """
    run, target = finished(folder), Path(out)
    if target.is_dir() or (target.exists() and not _is_bundle(target)):
        raise InputError(f"{target} exists, and is no bundle. Choose another --out.")
    files, code, manifest = list(_files_of(run)), _source_of(run, source), run.manifest
    if sum(path.stat().st_size for path in files) > 0.99 * MOST_BYTES or len(files) > 0.9 * MOST_FILES:
        raise InputError(
            f"{folder} holds over {MOST_BYTES / 1e9:g} GB or too many files for a bundle. Share it as it is."
        )
    inputs = [path for path in manifest.get("inputs", {}) if path != PARENT]
    checked = run.path / ROBUSTNESS / SUMMARY
    facts: dict[str, Any] = {"manifest": manifest, "summary": run.summary, "inputs": inputs, "code": list(code)}
    facts |= {"robustness": read_json(checked) if checked.is_file() else None, "writer": writer_of(manifest)}
    texts = {name: _rendered(name, facts) for name in ("README.md", "CHECKLIST.md")}
    texts |= {"prompts.toml": tomli_w.dumps(recorded_prompts(manifest)), "config.toml": _config(manifest)}
    texts["versions.txt"] = "".join(f"{name} {version}\n" for name, version in manifest["versions"].items() if version)

    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for name, content in (texts | {f"{SOURCE}/{name}": content for name, content in code.items()}).items():
            archive.writestr(name, content)
        for path in files:
            name = f"{RUN}/{path.relative_to(run.path).as_posix()}"
            if path.name == MANIFEST:  # Where the source lay is the author's own business.
                archive.writestr(
                    name, json.dumps({k: v for k, v in read_json(path).items() if k != "source"}, indent=2)
                )
            else:
                archive.write(path, name)
    target.parent.mkdir(parents=True, exist_ok=True)
    write_whole(target, packed.getvalue())
    return inputs


def _is_bundle(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return f"{RUN}/{MANIFEST}" in archive.namelist()


def _files_of(run: RunFolder) -> Iterator[Path]:
    """What llmabm wrote, and not what else a user keeps there."""
    names = [MANIFEST, CALLS, SUMMARY, REPORT, PROBES, "model.csv", "agents.csv", "results.csv", "figures/*.svg"]
    for pattern in *names, *(f"{name}.jsonl" for name in run.own_tables), f"{ROBUSTNESS}/**/[!.]*":
        yield from (path for path in sorted(run.path.glob(pattern)) if path.is_file() and not path.is_symlink())


def _source_of(run: RunFolder, given: str | None) -> dict[str, bytes]:
    """The model's files, if they are as they were when it ran. Nothing else is ever read into a bundle."""
    study = run.manifest["study"]
    if study["name"] in STUDIES:
        return {}
    name = study["name"].rpartition(":")[0]
    if not name.endswith(".py"):
        warnings.warn("This model has no file, so the bundle lacks its source. Send the notebook along.", stacklevel=3)
        return {}
    places = (
        [Path(given.partition(".py")[0] + ".py")]
        if given
        else [run.path / run.manifest.get("source", name), Path(name)]
    )
    for main in (place.resolve() for place in places):
        if _has_hash(main, study.get("source_sha256")):
            imports = study.get("imports_sha256", {})
            for home in main.parents:
                if all(".." not in file and _has_hash(home / file, digest) for file, digest in imports.items()):
                    inside = [file for file in imports if not Path(file).is_absolute()]
                    return {main.relative_to(home).as_posix(): main.read_bytes()} | {
                        file: (home / file).read_bytes() for file in inside
                    }
    raise InputError(
        f"Cannot find {name}, with the files that it imports, as they were when {run.path} was run. If it has moved, "
        "pass it as --model. If it has been edited, replay the folder with it, and bundle the replay."
    )


def _has_hash(path: Path, digest: str | None) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == digest


def _rendered(name: str, facts: dict[str, Any]) -> str:
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    environment.filters["code"] = lambda value: f"`{' '.join(str(value).replace('`', chr(39)).split())}`"
    environment.filters["describe"] = describe
    return environment.from_string((_TEMPLATES / name).read_text(encoding="utf-8")).render(facts)


def _config(manifest: dict[str, Any]) -> str:
    """A config file for the same runs on live models. TOML has no None, so comments give those settings."""
    identities = {used["name"]: used["identity"] for used in manifest["models"]}
    llms: dict[str, dict[str, Any]] = {}
    flags: list[str] = []
    study = manifest["study"]["name"]
    fields = load_study(study).model.Params.model_fields if study in STUDIES else {}

    def named(llm: str, alias: str | None = None) -> str:
        spec, options = spec_and_options(llm, identities.get(llm, {}))
        if options or alias:
            alias = alias or next(
                (key for key, each in llms.items() if each == {"spec": spec, **options}), f"llm{len(llms) + 1}"
            )
            llms[alias] = {"spec": spec, **options}
        return alias or spec

    def settings(values: dict[str, Any], flag: str) -> dict[str, Any]:
        kept = {}
        for name, value in values.items():
            if value is None and name in fields and fields[name].default is None:
                continue
            if _holds_none(value):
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
    heading = ["# TOML has no None. Where it is not the model's default, add these:", *flags, "\n"] if flags else []
    return "\n".join(heading) + tomli_w.dumps(config | {name: table for name, table in tables.items() if table})


def _holds_none(value: Any) -> bool:
    if isinstance(value, list | dict):
        return any(map(_holds_none, value.values() if isinstance(value, dict) else value))
    return value is None
