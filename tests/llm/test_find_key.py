"""Keys are recognised, and hashes, pictures and prose are not. Every key here is drawn at random."""

import base64
import hashlib
import json
import random
import string
from pathlib import Path

import pytest

from llmabm.llm.keys import find_key, without_keys

ALNUM = string.ascii_letters + string.digits
SHAPES = [
    ("OpenAI", "sk-", ALNUM, 48),
    ("OpenAI", "sk-proj-", ALNUM + "-_", 156),
    ("OpenAI", "sk-", "0123456789abcdef", 32),
    ("Anthropic", "sk-ant-api03-", ALNUM + "-_", 95),
    ("OpenRouter", "sk-or-v1-", "0123456789abcdef", 64),
    ("Google", "AIzaSy", ALNUM + "-_", 33),
    ("Hugging Face", "hf_", string.ascii_letters, 34),
    ("Groq", "gsk_", ALNUM, 52),
    ("AWS", "AKIA", string.ascii_uppercase + "234567", 16),
    ("GitHub", "ghp_", ALNUM, 36),
    ("GitHub", "github_pat_", ALNUM + "_", 82),
    ("bearer", "Bearer ", "0123456789abcdef", 32),
]


@pytest.mark.parametrize(("kind", "start", "alphabet", "length"), SHAPES)
def test_each_shape_is_named_and_never_quoted(kind, start, alphabet, length):
    draws = random.Random(0)
    for _ in range(200):
        key = start + "".join(draws.choices(alphabet, k=length))
        for text in key, f'KEY = "{key}"  # mine', json.dumps(f"first line\n{key}"), f"https://a.test/?key={key}&x=1":
            assert kind in find_key(text)
            assert key[-12:] not in find_key(text) + without_keys(text)


@pytest.mark.parametrize("name", ["LAB_KEY", "KEY_A", "MY_APIKEY", "db_password", "HF_TOKEN", "CLIENT_SECRET_2"])
def test_the_value_of_a_secret_variable_is_a_key_whatever_its_shape(monkeypatch, name):
    assert find_key("x = '7c1f0b9e44d2a6'") is None
    monkeypatch.setenv(name, "7c1f0b9e44d2a6\n")
    assert find_key("x = '7c1f0b9e44d2a6'").upper().endswith(name.upper())
    assert without_keys("x = '7c1f0b9e44d2a6'") == "x = '[key]'"


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("OPENAI_API_KEY", "not-needed"),
        ("OPENAI_API_KEY", "sk-no-key-required"),
        ("OPENAI_API_KEY", "sk-" + "x" * 48),
        ("OPENAI_API_KEY", "your-api-key-goes-here-1"),
        ("SSH_KEY", "/home/ann/.ssh/id_ed25519"),
        ("HF_TOKEN_PATH", "cache2/huggingface/token"),
        ("KEYBOARD", "pc105-international"),
        ("TOKENIZER", "SmolLM2-135M-Instruct"),
    ],
)
def test_placeholders_and_innocent_variables_are_no_keys(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert find_key(f"It is {value}.") is None


def test_hashes_pictures_and_prose_hold_none():
    noise = random.Random(0).randbytes(6_000_000)
    texts = [base64.encodebytes(noise).decode(), base64.urlsafe_b64encode(noise).decode(), noise.decode("latin-1")]
    texts += [" ".join(hashlib.sha256(bytes(number)).hexdigest() for number in range(2000))]
    texts += ["The Bearer of-bad-news-and-worse took a task-0123456789abcdefgh, see sk-learn-in-30-days-or-fewer."]
    texts += [page.read_text("utf-8") for page in (Path(__file__).parents[2] / "docs").glob("*.md")]
    assert {find_key(text) for text in texts} == {None}
