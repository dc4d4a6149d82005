"""``help()`` of each public name says what it is, what it takes and what it gives back, in Google's style."""

import enum
import inspect
import re

import pytest
from helpers import ROOT
from signatures import public_names

from llmabm import Parameters
from llmabm.effects import Effect
from llmabm.intervals import Estimate
from llmabm.llm.local.backend import LocalLLM, LocalOptions
from llmabm.llm.protocol import Embedding, Receipt, Text
from llmabm.llm.server.backend import ServerLLM, ServerOptions

PUBLIC = {
    path: value
    for path, value in public_names(ROOT).items()
    if isinstance(value, property)
    or ((inspect.isclass(value) or inspect.isroutine(value)) and getattr(value, "__module__", "").startswith("llmabm"))
}


def section(doc, *titles):
    found = re.search(rf"^(?:{'|'.join(titles)}):\n((?: {{4}}.*\n?)+)", doc, re.MULTILINE)
    return found[1] if found else ""


def faults(value):
    doc = inspect.getdoc(value) or ""
    if inspect.isclass(value) and (not value.__doc__ or doc.startswith(f"{value.__name__}(")):
        doc = ""
    if inspect.isclass(value) and issubclass(value, Parameters):  # `llmabm list` and the study's page describe these.
        return
    if not doc:
        yield "no docstring"
    if isinstance(value, property | enum.EnumType) or (inspect.isclass(value) and value.__init__ is Exception.__init__):
        return
    try:
        signature = inspect.signature(value)
    except ValueError:
        return
    listed = set(re.findall(r"^ {4}\**(\w+):", section(doc, "Args", "Attributes"), re.MULTILINE))
    shared = inspect.signature(Receipt).parameters if value in (Text, Embedding) else ()  # They point to Scores.
    if value is Effect:  # It points to Estimate.
        shared = inspect.signature(Estimate).parameters
    if wrong := listed ^ (signature.parameters.keys() - {"self", *shared}):
        yield f"arguments: {sorted(wrong)}"
    returns = not inspect.isclass(value) and signature.return_annotation not in (None, "None")
    if returns and listed and not section(doc, "Returns", "Yields"):
        yield "no Returns"


@pytest.mark.parametrize("module", sorted({path.partition(":")[0] for path in PUBLIC}))
def test_each_public_name_is_documented(module):
    found = {path: list(faults(value)) for path, value in PUBLIC.items() if path.startswith(f"{module}:")}
    assert not {path: each for path, each in found.items() if each}


@pytest.mark.parametrize(("backend", "options"), [(LocalLLM, LocalOptions), (ServerLLM, ServerOptions)])
def test_a_back_end_lists_its_options(backend, options):
    listed = re.findall(r"^ {4}(\w+):", section(inspect.getdoc(backend), "Keyword Args"), re.MULTILINE)
    assert listed == list(options.model_fields)
