"""Gives a page in the site to each file or folder outside docs/ that the manual links to."""

import json
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

ROOT = Path(__file__).resolve().parents[2]
DOCS = ROOT / "docs"
LINK = re.compile(r"(?<=\]\()[^)#:\s]+(?=[)#])")
LANGUAGES = {".py": "python", ".toml": "toml", ".cff": "yaml"}


def on_files(files: Files, config: MkDocsConfig) -> Files:
    waiting = [path for file in files.documentation_pages() for path in _linked(DOCS / file.src_uri)]
    while waiting:
        path = waiting.pop()
        if path.is_relative_to(DOCS) or files.get_file_from_path(_uri(path)):
            continue
        waiting += _children(path) if path.is_dir() else _linked(path)
        files.append(File.generated(config, _uri(path), content=_page(path)))
        if path.is_file() and path.suffix != ".md":
            files.append(File.generated(config, f"repository/files/{_name(path)}", abs_src_path=str(path)))
    return files


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    return markdown if page.file.generated_by else _relinked(markdown, DOCS / page.file.src_uri)


def on_page_content(html: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    """GitHub needs a backslash before a bar in a table's code, and MkDocs would show it."""
    return re.sub(r"<td>.*</td>", lambda cell: cell[0].replace("\\|", "|"), html)


def _name(path: Path) -> str:
    return path.relative_to(ROOT).as_posix()


def _uri(path: Path) -> str:
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    return f"repository/{_name(path).removesuffix('.md')}.md"


def _relative(uri: str, page: Path) -> str:
    return posixpath.relpath(uri, posixpath.dirname(_uri(page)) or ".")


def _target(link: str, page: Path) -> Path | None:
    path = (page.parent / link).resolve()
    return path if path.exists() and path.is_relative_to(ROOT) else None


def _linked(page: Path) -> list[Path]:
    links = LINK.findall(page.read_text(encoding="utf-8")) if page.suffix == ".md" and page.exists() else []
    return [path for link in links if (path := _target(link, page))]


def _relinked(markdown: str, page: Path) -> str:
    """A link to nothing is left as it is, for MkDocs to report."""
    return LINK.sub(lambda link: _relative(_uri(to), page) if (to := _target(link[0], page)) else link[0], markdown)


def _children(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))


def _page(path: Path) -> str:
    if path.is_dir():
        items = [f"- [`{each.name}`]({_relative(_uri(each), path)}) {_summary(each)}" for each in _children(path)]
        return "\n".join([f"# {_name(path)}/", "", *items])
    text = path.read_text(encoding="utf-8")
    if path.suffix == ".md":
        return _relinked(text, path)
    link = _relative(f"repository/files/{_name(path)}", path)
    origin = f"This is [`{_name(path)}`]({link}) in the repository."
    if path.suffix == ".ipynb":
        title, _, body = "\n\n".join(_cells(text)).partition("\n")
        return f"{title}\n\n{origin} Run it in Jupyter to see its results.\n{body}"
    return f"# {path.name}\n\n{origin}\n\n{_fenced(text, LANGUAGES.get(path.suffix, 'text'))}"


def _summary(path: Path) -> str:
    """The first sentence of a script's docstring."""
    found = re.match(r'"""(.+?[.?])[\s"]', path.read_text(encoding="utf-8")) if path.suffix == ".py" else None
    return found[1] if found else ""


def _cells(notebook: str) -> Iterator[str]:
    for cell in json.loads(notebook)["cells"]:
        source = "".join(cell["source"])
        yield source if cell["cell_type"] == "markdown" else _fenced(source, "python")


def _fenced(text: str, language: str) -> str:
    return f"`````{language}\n{text.rstrip()}\n`````"
