"""Which software wrote a folder."""

import contextlib
import functools
import importlib.metadata
import json
import platform
import subprocess
from pathlib import Path
from typing import Any

import llmabm

PACKAGES = [
    "mesa",
    "networkx",
    "numpy",
    "scipy",
    "pandas",
    "statsmodels",
    "pydantic",
    "openai",
    "torch",
    "transformers",
    "llguidance",
    "onnxruntime",
    "peft",
]


@functools.cache
def versions() -> dict[str, str | None]:
    found = {"llmabm": llmabm.__version__, "commit": _commit(), "python": platform.python_version()}
    for package in PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found


def writer_of(manifest: dict[str, Any]) -> str:
    recorded = manifest["versions"]
    return f"llmabm {recorded.get('llmabm')}" + (
        f" (commit {recorded['commit'][:10]})" if recorded.get("commit") else ""
    )


def written_by_another(manifest: dict[str, Any]) -> str:
    """A sentence that names the llmabm which wrote a folder, unless it is this one."""
    is_this = writer_of(manifest) == writer_of({"versions": versions()})
    return "" if is_this else f" It was written by {writer_of(manifest)}, which may still reproduce it."


def _commit() -> str | None:
    """llmabm's own commit, where it runs from a checkout or was installed from a git URL."""
    checkout = Path(llmabm.__file__).parents[1]
    with contextlib.suppress(OSError, subprocess.SubprocessError, KeyError, importlib.metadata.PackageNotFoundError):
        if (checkout / ".git").exists():
            git = subprocess.run(["git", "rev-parse", "HEAD"], cwd=checkout, capture_output=True, text=True, check=True)
            return git.stdout.strip()
        origin = json.loads(importlib.metadata.distribution("llmabm").read_text("direct_url.json") or "{}")
        return str(origin["vcs_info"]["commit_id"])
    return None
