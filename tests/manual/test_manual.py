"""The manual keeps up with the code."""

import ast
import importlib
import pkgutil
import re
import runpy

import pytest
from helpers import ROOT

import llmabm
from llmabm.batch.plans.studies import load_study
from llmabm.cli.listing import parameters_of, presets_of
from llmabm.models import STUDIES

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
API = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")


def named_in(text):
    return set(re.findall(r"`(\w+)[`=]", text))


ROWS = {module: named_in(row) for module, row in re.findall(r"^\| `(llmabm[\w.]+)`(.*)", API, re.MULTILINE)}


@pytest.mark.parametrize("name", ROWS)
def test_the_api_page_lists_what_each_module_exports(name):
    module = importlib.import_module(name)
    assert ROWS[name] == set(getattr(module, "__all__", ROWS[name] & vars(module).keys()))


def test_studies_import_public_names_alone_and_never_each_other():
    assert set(llmabm.__all__) <= named_in(API)
    public = ROWS | {"llmabm": {*llmabm.__all__, *(name.partition(".")[2] for name in ROWS)}}
    for path in (ROOT / "models").glob("*/**/*.py"):
        own = f"llmabm.models.{path.relative_to(ROOT / 'models').parts[0]}"
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("llmabm") and own not in node.module:
                assert "models" not in node.module, path
                assert {alias.name for alias in node.names} <= public[node.module], path


@pytest.mark.parametrize("study", STUDIES)
def test_each_of_a_studys_parameters_and_presets_is_described(study):
    rows = [*parameters_of(load_study(study)), *presets_of(load_study(study))]
    assert [row for row in rows if not row["meaning"]] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_each_help_that_a_page_suggests_is_there():
    names = {name for page in PAGES for name in re.findall(r"`help\((.+?)\)`", page.read_text(encoding="utf-8"))}
    assert len(names) > 10
    assert [name for name in names if not pkgutil.resolve_name(ast.literal_eval(name)).__doc__] == []


def test_each_table_of_verdicts_is_what_its_result_file_gives():
    generator, pages = runpy.run_path(str(ROOT / "docs" / "hooks" / "verdicts.py")), []
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        assert generator["filled"](text) == text, "Run python docs/hooks/verdicts.py"
        pages += [name for _, name, _ in generator["TABLE"].findall(text)]
    assert set(pages) == {path.stem for path in (ROOT / "docs" / "results").glob("*.toml")}
