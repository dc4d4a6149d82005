"""Each thing that real chat templates do, in a small template of its own."""

import pytest
from helpers import ask
from tiny_models import save, small_tokenizer

from llmabm import InputError, LLMWarning
from llmabm.llm import LocalLLM, Message

pytestmark = pytest.mark.local

TURNS = "{% for m in messages %}[{{ m.role }}]{{ m.content }}{% endfor %}"
PERSONA = Message("system", "A baker."), Message("user", "Hi")
CHANNELS = (
    "{% for m in messages %}<|start|>{{ m.role }}{{ FINAL if m.role == 'assistant' else '<|message|>' }}"
    "{{ m.content }}<|end|>{% endfor %}{{ '<|start|>assistant' if add_generation_prompt }}"
)


@pytest.fixture(scope="module")
def tokenizer():
    return small_tokenizer()


@pytest.fixture
def with_template(tmp_path, tokenizer):
    def model(template):
        save(tmp_path / "m", tokenizer, "llama")
        (tmp_path / "m" / "chat_template.jinja").write_text(template)
        return LocalLLM(str(tmp_path / "m"))

    return model


def prompt(llm, messages=PERSONA, prefill=""):
    chat = llm._engine().chat
    return chat.decode(chat.encode(messages, prefill))


@pytest.mark.parametrize(
    ("clock", "date"),
    [
        pytest.param('{% set today = strftime_now("%d %B %Y") %}{{ today }}', "26 July 2024", id="SmolLM3"),
        pytest.param("{{ 'On ' + strftime_now('%B %d, %Y') }}", "On July 26, 2024", id="Granite"),
        pytest.param("{{ strftime_now('%d %b %Y') if strftime_now is defined }}", "26 Jul 2024", id="Llama 3.2"),
        pytest.param("{{ strftime_now('%Y-%m-%d') }}", "2024-07-26", id="gpt-oss and Mistral"),
    ],
)
def test_todays_date_never_reaches_a_prompt(with_template, clock, date):
    assert prompt(with_template(clock + TURNS)) == f"{date}[system]A baker.[user]Hi"


@pytest.mark.parametrize("on_system", ["{{ raise_exception('no system role') }}", ""], ids=["Gemma 2", "dropped"])
def test_a_template_that_refuses_or_drops_the_system_role_still_gets_the_persona(with_template, on_system):
    template = "{% for m in messages %}{% if m.role == 'system' %}ON{% else %}[{{ m.content }}]{% endif %}{% endfor %}"
    assert prompt(with_template(template.replace("ON", on_system))) == "[A baker.\n\nHi]"


def test_a_persona_takes_the_place_of_the_default_system_text(with_template):
    llm = with_template("{{ '[system]You are a model.' if messages[0].role != 'system' }}" + TURNS)
    assert prompt(llm) == "[system]A baker.[user]Hi"
    assert prompt(llm, PERSONA[1:]) == "[system]You are a model.[user]Hi"


@pytest.mark.parametrize("switch", ["enable_thinking", "thinking"], ids=["Qwen 3", "DeepSeek"])
def test_thinking_is_switched_off(with_template, switch):
    llm = with_template(TURNS + "{{ '<think></think>' if SWITCH is false else '<think>' }}".replace("SWITCH", switch))
    assert prompt(llm).endswith("Hi<think></think>")
    assert "way_to_answer" not in llm.identity()


def test_a_persona_cannot_work_the_templates_switches(with_template):
    llm = with_template(
        "{{ 'THINK' if '/think' in messages[0].content }}{{ messages[0].content.replace('/think', '') }}"
    )
    assert prompt(llm, (Message("system", "I stop/think/act."), Message("user", "Hi"))) == "I stop/think/act."


@pytest.mark.parametrize(
    ("template", "ending"),
    [
        pytest.param(TURNS + "{{ '<think>\\n' }}", "Hi<think>\n\n</think>\n\nAnswer:", id="Qwen3-Thinking and R1"),
        pytest.param(TURNS + "<think>", "Hi<think></think>Answer:", id="GLM"),
        pytest.param(TURNS + "[THINK]", "Hi[THINK][/THINK]Answer:", id="square brackets"),
        pytest.param(
            CHANNELS.replace("FINAL", "'<|channel|>final<|message|>'"),
            "<|start|>assistant<|channel|>final<|message|>Answer:",
            id="gpt-oss",
        ),
    ],
)
def test_reasoning_that_cannot_be_switched_off_is_closed_and_reported(with_template, template, ending):
    llm = with_template(template)
    assert prompt(llm, prefill="Answer:").endswith(ending)
    assert ending.endswith(llm.identity()["way_to_answer"] + "Answer:")  # Replies from inside it have another key.
    with pytest.warns(LLMWarning, match="made to answer at once"):
        ask(llm, lambda agent: agent.score("Hi", ["park", "library"]))


def test_a_reasoning_model_with_no_way_to_its_answer_is_refused(with_template):
    with pytest.raises(InputError, match="no way to skip that"):
        ask(with_template(CHANNELS.replace("FINAL", "''")), lambda agent: agent.say("Hi"))


def test_a_template_that_crashes_is_named_as_the_cause(with_template):
    with pytest.raises(InputError, match=r"chat template cannot take these messages: TypeError"):
        ask(with_template("{{ messages[0].content + 1 }}"), lambda agent: agent.say("Hi"))
