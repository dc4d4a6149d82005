"""``llmabm bundle``: one file from which a reviewer can read and replay a run."""

import base64
import contextlib
import io
import json
import os
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2
import tomli_w

from llmabm import InputError, LLMModel
from llmabm.batch.api import recorded_prompts
from llmabm.batch.experiments.bundle_config import config_text
from llmabm.batch.experiments.bundle_source import named_secrets, source_of
from llmabm.batch.experiments.continuing import finished
from llmabm.batch.experiments.private_paths import PrivatePaths
from llmabm.batch.experiments.robustness import PARAPHRASES, ROBUSTNESS, reports_in, runs_behind
from llmabm.batch.folders.archive import MOST_BYTES, MOST_FILES, RUN, SOURCE
from llmabm.batch.folders.folder import CALLS, MANIFEST, PROBES, REPORT, SUMMARY, RunFolder, read_json
from llmabm.batch.plans.forks import PARENT
from llmabm.files import write_whole
from llmabm.llm.keys import find_key
from llmabm.llm.store import CallStore, InputRecord
from llmabm.results import describe
from llmabm.versions import writer_of

_TEMPLATES = Path(__file__).parent / "templates"


def bundle(
    folder: str | os.PathLike[str],
    out: str | os.PathLike[str],
    /,
    *,
    source: str | type[LLMModel] | None = None,
    share_inputs: bool = False,
) -> list[str]:
    """Pack a finished folder with its prompts, config, versions, source, a README and a reporting checklist.

    Args:
        folder: A run, sweep or fork. A check of robustness that lies in it goes along.
        out: The zip file to write. It may replace an earlier bundle.
        source: Your model's "file.py", if it has moved since the run. If it has been edited, give "file.py:Class"
            or the class: it is then run, and is packed if it still gives the folder's tables.
        share_inputs: Say that what the run read from input files may be given to whoever gets the bundle.

    Returns:
        The input files whose contents the bundle carries.

    Raises:
        InputError: The folder has not finished, or it read input files and ``share_inputs`` is not set. Or the source
            is not what ran, a file seems to hold a key, or it all comes to over 1 GB.
    """
    run, target = finished(folder), Path(out)
    if target.is_dir() or (target.exists() and not _is_bundle(target)):
        raise InputError(f"{target} exists, and is not a bundle. Choose another --out.")
    reports = reports_in(run.path / ROBUSTNESS)
    variants = {each.path: each for report in reports for each in runs_behind(report, run.path / ROBUSTNESS)}
    folders = [run, *variants.values()]
    inputs = list(dict.fromkeys(path for each in folders for path in each.manifest.get("inputs", {}) if path != PARENT))
    if inputs and not share_inputs:
        raise InputError(
            f"{folder} read {', '.join(inputs)}. A replay needs what was read, and the prompts may quote it, so a "
            "bundle would carry it. If you may share it, add --share-inputs (in Python, share_inputs=True)."
        )
    files = _files_to_pack(folders, reports)

    code = source_of(run, source)
    private = PrivatePaths([each.manifest for each in folders], code.homes)
    contents = {f"{SOURCE}/{name}": private.hide_in_file(path.read_bytes()) for name, path in code.files.items()}
    for path in files:
        if path.name == CALLS:
            read_again = code.inputs if path.parent == run.path else {}
            contents[_name_of(path, run)] = _store_to_share(path, private, read_again)
        elif path.name != MANIFEST:
            contents[_name_of(path, run)] = private.hide_in_file(path.read_bytes())
    for each in folders:
        manifest = _manifest_to_share(each, run, contents) | {"study": each.manifest["study"] | code.study}
        contents[_name_of(each.path / MANIFEST, run)] = private.hide(json.dumps(manifest, indent=2)).encode()
    texts = _texts(run, reports, inputs, list(code.files))
    contents = {name: private.hide(text).encode() for name, text in texts.items()} | contents
    _write(target, contents)
    return inputs


def _texts(run: RunFolder, reports: list[Path], inputs: list[str], code: list[str]) -> dict[str, str]:
    manifest = run.manifest
    facts: dict[str, Any] = {"manifest": manifest, "summary": run.summary, "inputs": inputs, "code": code}
    facts |= {"robustness": read_json(reports[0] / SUMMARY) if reports else None, "writer": writer_of(manifest)}
    texts = {name: _rendered(name, facts) for name in ("README.md", "CHECKLIST.md")}
    texts |= {"prompts.toml": tomli_w.dumps(recorded_prompts(manifest)), "config.toml": config_text(manifest)}
    texts["versions.txt"] = "".join(f"{name} {version}\n" for name, version in manifest["versions"].items() if version)
    return texts


def _write(target: Path, contents: dict[str, bytes]) -> None:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in contents.items():
            secret = name.endswith(".py") and next(named_secrets(content), None)
            if key := find_key(content.decode(errors="replace")) or (secret and f"a password or key, as {secret}"):
                raise InputError(
                    f"{name} seems to hold {key}, so no bundle was written. Keep keys in environment variables. After "
                    "mending your source, pass it as --model file.py:Class. A key in the folder itself needs a new run."
                )
            archive.writestr(name, content)
    target.parent.mkdir(parents=True, exist_ok=True)
    write_whole(target, packed.getvalue())


def _is_bundle(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return f"{RUN}/{MANIFEST}" in archive.namelist()


def _files_to_pack(folders: list[RunFolder], reports: list[Path]) -> list[Path]:
    """What llmabm wrote, and not what else a user keeps there."""
    files, top = list[Path](), folders[0].path
    for each in folders:
        names = MANIFEST, CALLS, PROBES, *each.table_files(), *each.saved_files()
        files += [*(each.path / name for name in names), *_report(each.path)]
    files += [*(path for each in reports for path in _report(each)), top / ROBUSTNESS / PARAPHRASES]
    files = [path for path in files if path.is_file() and not path.is_symlink()]
    if sum(path.stat().st_size for path in files) > 0.99 * MOST_BYTES or len(files) > 0.9 * MOST_FILES:
        raise InputError(f"{top} holds over {MOST_BYTES / 1e9:g} GB or too many files for a bundle. Share it as it is.")
    return files


def _report(folder: Path) -> Iterator[Path]:
    """With the figures that it shows."""
    yield from (folder / REPORT, folder / SUMMARY)
    page = (folder / REPORT).read_bytes()
    figures = (path for path in sorted(folder.glob("figures/*.svg")) if path.is_file())
    yield from (path for path in figures if b'base64,%s"' % base64.b64encode(path.read_bytes()) in page)


def _name_of(path: Path, run: RunFolder) -> str:
    return f"{RUN}/{path.relative_to(run.path).as_posix()}"


def _store_to_share(path: Path, private: PrivatePaths, inputs: dict[tuple[str, str], InputRecord]) -> bytes:
    """Any ``inputs`` replace its own, which a reader that has been edited since would not find."""
    with tempfile.TemporaryDirectory(prefix="llmabm-") as scratch:
        with RunFolder(path.parent).store() as store:
            store.copy_to(draft := Path(scratch, "draft"), str)
        with contextlib.closing(CallStore(draft)) as store:
            for key, record in inputs.items():
                store.add_input(*key, record)
            store.keep_inputs(inputs or store.inputs())
            store.copy_to(copy := Path(scratch, CALLS), private.hide)
        return copy.read_bytes()


def _manifest_to_share(folder: RunFolder, run: RunFolder, contents: dict[str, bytes]) -> dict[str, Any]:
    """Where the source lay is the author's own business. A table may be shorter for a path that was hidden in it."""
    manifest = {name: value for name, value in folder.manifest.items() if name not in ("source", "source_paths")}
    sizes = {file: len(contents.get(_name_of(folder.path / file, run), b"")) for file in manifest.get("sizes", {})}
    return manifest | {"sizes": sizes}


def _rendered(name: str, facts: dict[str, Any]) -> str:
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    environment.filters["code"] = lambda value: f"`{' '.join(str(value).replace('`', chr(39)).split())}`"
    environment.filters["describe"] = describe
    return environment.from_string((_TEMPLATES / name).read_text(encoding="utf-8")).render(facts)
