"""Other libraries' bars and warnings stay out of a command's output."""

from pathlib import Path

import pytest
from helpers import SMOL, llmabm

WARNS = """
import warnings
from llmabm import LLMModel

class Noisy(LLMModel):
    def __init__(self, steps=1):
        super().__init__()
        warnings.warn_explicit("between libraries", FutureWarning, "/env/site-packages/other.py", 1)
        warnings.warn_explicit("overflow in a sum", RuntimeWarning, "/env/site-packages/other.py", 2)
        warnings.warn("your own call is outdated", FutureWarning)
"""


@pytest.mark.parametrize("debug", ["", "1"])
def test_only_a_warning_between_libraries_is_left_out(cli, monkeypatch, debug):
    monkeypatch.setenv("LLMABM_DEBUG", debug)
    Path("noisy.py").write_text(WARNS)
    said = cli("run", "noisy.py:Noisy").err
    assert "overflow in a sum" in said
    assert "your own call is outdated" in said
    assert ("between libraries" in said) == bool(debug)


@pytest.mark.local
def test_finding_an_llm_on_the_hub_draws_no_bar(monkeypatch):
    monkeypatch.delenv("HF_HUB_DISABLE_PROGRESS_BARS", raising=False)
    done = llmabm("run", "debate", "--llm", f"hf:{SMOL}", "--set", "n=2", "--set", "rounds=1")
    assert done.returncode == 0, done.stderr
    assert "it/s" not in done.stderr
