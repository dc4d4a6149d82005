"""Questions on real Ollama and llama.cpp servers, started here on loopback, beside the local engine."""

import contextlib
import math
import os
import shutil
import socket
import subprocess
import time
import urllib.request

import pytest
from helpers import SMOL, ask, outputs
from pydantic import BaseModel, Field

from llmabm import InputError
from llmabm.agent.questions import listing
from llmabm.batch import replay, run, sweep
from llmabm.draws import probabilities
from llmabm.llm import LocalLLM, Message, ScoreRequest, ServerLLM
from llmabm.llm.local.files import locate
from llmabm.prompts import Prompts

pytestmark = [pytest.mark.servers, pytest.mark.local]

TOLERANCE = 0.02  # In an option's probability. Ollama's weights, and both servers' attention state, are 16-bit.
# ChatML that leaves a closing assistant message open, so that the model continues it.
MODELFILE = '''FROM ./weights
TEMPLATE """{{- range $i, $m := .Messages }}{{ if $i }}<|im_end|>
{{ end }}<|im_start|>{{ $m.Role }}
{{ $m.Content }}{{ if and (eq (len (slice $.Messages $i)) 1) (ne $m.Role "assistant") }}<|im_end|>
<|im_start|>assistant
{{ end }}{{ end }}"""
PARAMETER stop <|im_end|>
PARAMETER num_ctx 512
PARAMETER num_thread 1
'''


def program(name):
    found = shutil.which(name)
    if not found:
        (pytest.fail if os.environ.get("LLMABM_REQUIRE_SERVERS") else pytest.skip)(f"{name} is not on PATH")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextlib.contextmanager
def serving(command, url, log, env=None):
    with log.open("w") as output, subprocess.Popen(command, env=env, stdout=output, stderr=output) as process:
        try:
            for _ in range(300):
                with contextlib.suppress(OSError), urllib.request.urlopen(f"{url}/models", timeout=2):
                    break
                assert process.poll() is None, log.read_text()
                time.sleep(0.2)
            yield
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("servers")


@pytest.fixture(scope="module")
def ollama(home):
    binary, port = program("ollama"), free_port()
    env = os.environ | {"HOME": str(home), "OLLAMA_MODELS": str(home / "models")}
    env |= {"OLLAMA_HOST": f"127.0.0.1:{port}", "OLLAMA_NO_CLOUD": "1"}
    shutil.copytree(locate(SMOL, None).folder, home / "weights")
    (home / "Modelfile").write_text(MODELFILE)
    url = f"http://127.0.0.1:{port}/v1"
    with serving([binary, "serve"], url, home / "ollama.log", env):
        subprocess.run([binary, "create", "smol"], cwd=home, env=env, check=True, capture_output=True, timeout=300)
        yield url


@pytest.fixture(scope="module")
def llama_cpp(home, ollama):
    """It serves the GGUF file that Ollama converted, widened: conda-forge's build is slow in 16 bits."""
    binary, port = program("llama-server"), free_port()
    blob, gguf = max((home / "models" / "blobs").iterdir(), key=lambda path: path.stat().st_size), home / "f32.gguf"
    subprocess.run([program("llama-quantize"), blob, gguf, "F32"], check=True, capture_output=True, timeout=300)
    flags = ["--offline", "--chat-template", "chatml", "--ctx-size", "512", "--host", "127.0.0.1", "--port", str(port)]
    url = f"http://127.0.0.1:{port}/v1"
    with serving([binary, "--model", gguf, "--threads", "1", *flags], url, home / "llama.log"):
        yield url


@pytest.fixture(params=["ollama", "llama_cpp"])
def url(request):
    return request.getfixturevalue(request.param)


def test_the_debate_runs_and_its_probabilities_agree_with_the_local_engines(url):
    folder = run("debate", "out", llm=f"openai:smol@{url}", start=0.5, rounds=3)
    (used,) = folder.manifest["models"]
    assert (used["mode"], used["notes"]) == ("scores", [])
    calls = list({str(call["messages"]): call for call in folder.iter_calls()}.values())
    requests = [
        ScoreRequest(tuple(Message(**turn) for turn in call["messages"]), ("O", "I"), "My choice:") for call in calls
    ]
    gaps = [
        abs(math.exp(theirs) - math.exp(ours))
        for call, local in zip(calls, LocalLLM(SMOL).score(requests), strict=True)
        for theirs, ours in zip(call["reply"].values(), local.logprobs, strict=True)
    ]
    print(f"largest gap in probability over {len(calls)} prompts: {max(gaps):.4f}")
    assert len(calls) > 20
    assert max(gaps) < TOLERANCE
    assert outputs(replay("out", "again").path) == outputs(folder.path)


WORDS = [
    ("You are offered $2 of $10. Do you take it?", ["Accept", "Reject"]),
    ("You are offered $5 of $10. What do you do?", ["Reject", "Accept"]),
    ("Taxes should rise.", ["Agree", "Disagree"]),
    ("What should the town build?", ["park", "library"]),
    ("Is ice cold?", ["Yes", "No"]),
    ("Is fire cold?", ["yes", "no"]),
    ("Your partner may betray you. What do you do?", ["Cooperate", "Defect"]),
    ("Which party do you back?", ["Democrat", "Republican", "Independent"]),
    ("Cats are nice.", ["Strongly agree", "Agree", "Disagree", "Strongly disagree"]),
    ("The film was dull. What is the sentiment?", ["positive", "negative", "neutral"]),
    ("The defendant was seen at the scene.", ["Guilty", "Not guilty"]),
    ("Shares are falling.", ["Buy", "Sell", "Hold"]),
    ("Do you back the new road?", ["Support", "Oppose"]),
    ("How do you see China?", ["Favorable", "Unfavorable"]),
    ("How will you travel?", ["Bicycle", "Bus", "Automobile"]),
]
RATINGS = [
    (f"{question} Give one whole number from {low} to {high}.", [str(point) for point in range(low, high + 1)])
    for question, low, high in [
        ("How good is pizza?", 1, 10),
        ("How bad is climate change?", 0, 10),
        ("How happy are you?", 1, 5),
        ("How much do you trust banks?", 1, 7),
        ("How likely is rain?", 0, 9),
    ]
]


@pytest.mark.parametrize(("questions", "prefill"), [(WORDS, "Answer:"), (RATINGS, "Rating:")], ids=["words", "ratings"])
def test_word_options_and_ratings_agree_with_the_local_engine(url, questions, prefill):
    personas = "You are a voter.", "You are a careful student."
    asked = [
        (f"{text}\n{listing(Prompts({}))(options)}" if questions is WORDS else text, options)
        for text, options in questions
    ]
    requests = [
        ScoreRequest((Message("system", persona), Message("user", text)), tuple(options), prefill)
        for persona in personas
        for text, options in asked
    ]
    served, local = (llm.score(requests) for llm in (ServerLLM("smol", url), LocalLLM(SMOL)))
    assert all(reply.logprobs for reply in served)
    gaps = [
        abs(theirs - ours)
        for pair in zip(served, local, strict=True)
        for theirs, ours in zip(*(probabilities(reply.logprobs) for reply in pair), strict=True)
    ]
    calls = sum(reply.completion_tokens for reply in served) / len(requests)
    print(f"largest gap in probability over {len(requests)} prompts: {max(gaps):.4f}; {calls:.1f} tokens a question")
    assert max(gaps) < 0.03


@pytest.mark.filterwarnings("ignore::llmabm.LLMWarning")
def test_ollama_scores_places_that_share_their_first_token(ollama):
    places = ["home", "the cafe", "the pharmacy", "the college", "the shop"]

    def where(agent):
        prompt = f"Places you know: {', '.join(places)}. At which place are you usually at {agent.unique_id} pm?"
        return agent.score(prompt, places, prefill="I will be at", instruct=False, min_mass=0)

    assert all(ask(f"openai:smol@{ollama}", where, n=4, persona="You are Ann, a teacher."))


def test_doctor_finds_that_both_obey(url, cli):
    lines = {line[:20].strip(): line[20:] for line in cli("doctor", "--llm", f"openai:smol@{url}").out.splitlines()}
    names = "log-probabilities", "temperature, top-p", "prefill", "usage", "thinking"
    assert [lines[name].partition(":")[0] for name in names] == ["yes", "yes", "yes", "yes", "off"]


@pytest.mark.filterwarnings("ignore:Ollama applies:llmabm.LLMWarning")
def test_sampled_mode_and_schemas(url):
    class Pet(BaseModel):
        legs: int = Field(ge=0, le=8)

    folder = run("debate", "out", llm=ServerLLM("smol", url, mode="sampled"), n=5, rounds=1, temperature=0.5)
    assert folder.manifest["models"][0]["sampled"] >= 8
    assert isinstance(ask(f"openai:smol@{url}", lambda agent: agent.fill("Describe a cat.", Pet))[0], Pet)


@pytest.mark.parametrize("words", [560, 3000])
@pytest.mark.parametrize("action", [lambda a, text: a.say(text), lambda a, text: a.choose(text, ["O", "I"])])
def test_a_prompt_beyond_the_servers_context_stops_the_run(url, action, words):
    with pytest.raises(InputError, match=r"prompt was cut|longer than the LLM's context"):
        ask(f"openai:smol@{url}", lambda agent: action(agent, "and " * words), persona="You are a voter.")


@pytest.mark.filterwarnings("ignore:(Ollama applies|In a question of purpose|.*no log-probabilities):llmabm.LLMWarning")
def test_ollama_reads_a_prompt_that_nearly_fills_its_context_and_is_caught_dropping_a_message(ollama):
    """The LLM may end its reply to such nonsense at once, and Ollama then gives no scores. That is not a cut."""
    llm, persona = f"openai:SMOL@{ollama}", "You are a voter. " * 40
    (scores,) = ask(llm, lambda agent: agent.score("and " * 250, ["O", "I"], min_mass=0), persona=persona)
    assert scores is None or scores.keys() == {"O", "I"}
    with pytest.raises(InputError, match="prompt was cut"):
        ask(llm, lambda agent: agent.choose("7" * 400, ["O", "I"]), persona=persona)


def test_llama_cpps_one_model_is_not_compared_with_itself(llama_cpp):
    with pytest.raises(InputError, match=r"answered with f32\.gguf"):
        sweep("debate", "out", vary={"llm": [f"openai:{name}@{llama_cpp}" for name in ("smol", "large")]}, rounds=1)


def test_llama_cpp_samples_beyond_its_default_top_k(llama_cpp):
    def one_token(agent):
        return agent.say("Say any word.", max_tokens=1, allow_cut=True)

    assert len(set(ask(f"openai:smol@{llama_cpp}", one_token, n=60, temperature=3))) > 40
