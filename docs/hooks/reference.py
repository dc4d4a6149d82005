"""Makes a page from the docstrings for each module on the API page, which is the one list of public names."""

import importlib
import inspect
import json
import re
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.plugins import event_priority
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[2]
ROW = re.compile(r"^\| `(llmabm[\w.]+)` \|([^|]*)\|(?:([^|\n]*)\|)?$", re.MULTILINE)
NAME = re.compile(r"`(\w+)`")
SOURCES = tempfile.TemporaryDirectory(prefix="llmabm-docs-")


@event_priority(50)  # Before mkdocstrings reads its options.
def on_config(config: MkDocsConfig) -> None:
    """mkdocstrings cannot follow the mapping of models/ and batch/ into the package, so it reads a copy."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    for package, folder in project["tool"]["setuptools"]["package-dir"].items():
        for path in (ROOT / folder).rglob("*.py"):
            copy = Path(SOURCES.name, *package.split("."), path.relative_to(ROOT / folder))
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(path.read_bytes())
    config.plugins["mkdocstrings"].config["handlers"]["python"]["paths"] = [SOURCES.name]


def on_files(files: Files, config: MkDocsConfig) -> Files:
    manual = "".join(path.read_text(encoding="utf-8") for path in sorted(ROOT.glob("docs/*.md")))
    mentioned = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`.*?`", manual, re.DOTALL))))
    rows = ROW.findall((ROOT / "docs" / "api.md").read_text(encoding="utf-8"))
    modules = {"llmabm": (_top_names(), "[Writing a model](models.md)")}
    modules |= {module: (NAME.findall(names), pages.strip()) for module, names, pages in rows}
    public = [_value(module, name) for module, (names, _) in modules.items() for name in names]
    for module, (names, pages) in modules.items():
        parts = [f"# {module}", inspect.getdoc(importlib.import_module(module)) or ""]
        if pages:
            parts.append(f"In the manual: {pages.replace('](', '](../')}.")
        for name in names:
            members = _members(_value(module, name), public, mentioned)
            options = {"members": members or False, "inherited_members": members}
            parts.append(f"::: {module}.{name}\n    options: {json.dumps(options)}")
        files.append(File.generated(config, f"reference/{module}.md", content="\n\n".join(parts)))
    _fill(config.nav, [f"reference/{module}.md" for module in sorted(modules)])
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """On the API page, each name links to its entry."""
    if page.file.src_uri != "api.md":
        return markdown
    top = _top_names()
    head, rest = markdown.split("\n## Running\n")
    head = NAME.sub(lambda name: _link("llmabm", name[1]) if name[1] in top else name[0], head)
    return f"{head}\n## Running\n{ROW.sub(_linked_row, rest)}"


def _top_names() -> list[str]:
    """What ``llmabm`` exports, in the order of the API page."""
    exported = importlib.import_module("llmabm").__all__
    named = NAME.findall((ROOT / "docs" / "api.md").read_text(encoding="utf-8").partition("\n## ")[2])
    return [name for name in dict.fromkeys(named) if name in exported]


def _value(module: str, name: str) -> object:
    try:
        return getattr(importlib.import_module(module), name)
    except AttributeError:
        raise PluginError(f"docs/api.md lists {name}, which {module} does not have.") from None


def _members(value: object, public: list[object], mentioned: set[str]) -> list[str]:
    """Those that the manual names, of a class and of its bases that have no entry. The others are internal."""
    if not inspect.isclass(value):
        return []
    listed = {base for each in value.__mro__[1:] if any(each is other for other in public) for base in each.__mro__}
    owners = [each for each in value.__mro__ if each not in listed and each.__module__.startswith("llmabm")]
    names = dict.fromkeys(name for owner in owners for name in vars(owner))
    return [name for name in names if name in mentioned and not name.startswith("_")]


def _link(module: str, name: str) -> str:
    return f"[`{name}`][{module}.{name}]"


def _linked_row(row: re.Match[str]) -> str:
    module, names, pages = row.groups()
    names = NAME.sub(lambda name: _link(module, name[1]), names)
    return f"| [`{module}`](reference/{module}.md) |{names}|" + ("" if pages is None else f"{pages}|")


def _fill(nav: Any, pages: list[str]) -> None:
    """Put the pages where the navigation has ``reference/``."""
    for section in nav:
        for title, content in section.items() if isinstance(section, dict) else ():
            if content == "reference/":
                section[title] = pages
            elif isinstance(content, list):
                _fill(content, pages)
