"""The manual keeps up with the code."""

import importlib
import re

import pytest
from helpers import ROOT

from llmabm.batch.studies import load_study
from llmabm.models import MAIN_STUDIES

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
API = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")


def named_in(text):
    return set(re.findall(r"`(\w+)[`=]", text))


@pytest.mark.parametrize("module", re.findall(r"^(?:##|\|) `(llmabm[\w.]*)`", API, re.MULTILINE))
def test_the_api_page_has_every_public_name(module):
    row = next((line for line in API.splitlines() if line.startswith(f"| `{module}`")), None)
    public = set(importlib.import_module(module).__all__)
    assert public == named_in(row) if row else public <= named_in(API)


@pytest.mark.parametrize("study", MAIN_STUDIES)
def test_a_study_page_has_every_parameter(study):
    page = (ROOT / "docs" / f"{study}.md").read_text(encoding="utf-8")
    assert load_study(study).model.Params.model_fields.keys() - named_in(page) <= {"seed", "temperature", "top_p"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
