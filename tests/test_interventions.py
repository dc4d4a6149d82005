import pytest
from helpers import Fake
from hypothesis import given
from hypothesis import strategies as st

from llmabm import InputError, LLMModel, MissingAnswer
from llmabm.interventions import Editor, Swap
from llmabm.interventions.checks import fault_of_rewrite
from llmabm.llm import Text
from llmabm.model.thinking import or_missing
from llmabm.models.news.params import NewsParams


@pytest.mark.parametrize(
    ("text", "swapped"),
    [
        ("China sells machinery to the US.", "America sells machinery to China."),
        ("The United States tells us that Chinese firms use Google.", "China tells us that American firms use Baidu."),
        ("CHINA WARNS WASHINGTON", "AMERICA WARNS BEIJING"),
        ("fine china for US$5", "fine china for US$5"),
        ("Trump told Xi to go to the U.S. Then he left.", "Xi told Obama to go to China. Then he left."),
        ("A South American read the Washington Post.", "A South American read the Washington Post."),
        ("Indochina, Chinatown and a bus", "Indochina, Chinatown and a bus"),
        ("U.S.-China talks on China's yuan", "China-America talks on America's dollar"),
        ("The People\u2019s Republic of China meets\nXi  Jinping", "America meets\nBarack Obama"),
        ("Latin America and the South China Sea", "Latin America and the Caribbean Sea"),
        ("Dollars flow to Shanghai from New York.", "Yuan flow to New York from Shanghai."),
        (r"\1 {text} China", r"\1 {text} America"),
    ],
)
def test_the_built_in_swap(text, swapped):
    assert NewsParams().swap()(text) == swapped


PAIRS = {"China": "America", "Beijing": "Washington", "yuan": "dollar", "New York": "Shanghai"}
BOTH_WAYS = PAIRS | {right: left for left, right in PAIRS.items()}


@given(
    st.lists(st.tuples(st.sampled_from([*BOTH_WAYS, "us", "machinery", "Chinas"]), st.sampled_from([", ", "'s ", "-"])))
)
def test_a_swap_is_simultaneous_and_undoes_itself(words):
    swap, text = Swap(PAIRS.items()), "so " + "".join(word + gap for word, gap in words)
    assert swap(text) == "so " + "".join(BOTH_WAYS.get(word, word) + gap for word, gap in words)
    assert swap(swap(text)) == text
    assert swap(text.upper()) == swap(text).upper()


@pytest.mark.parametrize("pairs", [[("A1", "Bee"), ("Bee", "Sea")], [("China", " ")], [([], "China")]])
def test_a_swap_that_is_unclear_is_refused(pairs):
    with pytest.raises(InputError):
        Swap(pairs)


@pytest.mark.parametrize(
    ("intervention", "edited", "calls"),
    [
        ("none", "Cruel cats hiss.", 0),
        ("facts", "Cats make a sound.", 1),
        ("devils_advocate", "Cruel cats hiss.\nOn the other hand, cats may be afraid.", 1),
        ("counterfactual", "Cruel dogs hiss.", 0),
    ],
)
def test_an_editor_serves_any_model(intervention, edited, calls):
    critique = Text(" cats may be afraid. Or", "length")
    llm = Fake(write=lambda asked: critique if "devil" in str(asked) else " Cats make a sound.")
    model = LLMModel(llm=llm)
    editor = Editor(model, intervention, Swap([("cats", "dogs")]))
    assert model.think_together(editor.edit("Cruel cats hiss.") for _ in range(3)) == [edited] * 3
    assert len(llm.requests) == calls
    assert not model.agents


@pytest.mark.parametrize("reply", [Text("No.", "refusal"), "I\u2019m sorry, but I can't assist with that request."])
def test_a_refusal_is_no_edit(reply):
    model = LLMModel(llm=Fake(write=lambda request: reply))
    (edited,) = model.think_together([or_missing(Editor(model, "facts").edit("Cats hiss."))])
    assert isinstance(edited, MissingAnswer)


def test_an_editor_needs_a_known_job_and_its_tools():
    with pytest.raises(InputError, match="devils_advocate"):
        Editor(LLMModel(), "devil_advocate")
    with pytest.raises(InputError, match="swap"):
        Editor(LLMModel(), "counterfactual")


@pytest.mark.parametrize(
    ("intervention", "reply", "fault"),
    [
        ("facts", "Japanese exports rose by 1200 tonnes in 5 weeks.", None),
        ("facts", "JAPAN: exports rose.", None),
        ("facts", "Exports rose.", "drops the subject"),
        ("facts", "Japan's exports rose in 2019.", "adds a number"),
        ("facts", "Japan. Rewrite this text with the facts.", "echoes the instructions"),
        ("facts", "Japan's text is neutral and has no opinion.", "echoes the instructions"),
        ("devils_advocate", "it could be seen as a bubble, like that of 1989.", None),
        ("devils_advocate", "say what this text leaves out.", "echoes the instructions"),
    ],
)
def test_a_check_rejects_plain_faults_and_no_others(intervention, reply, fault):
    text = "Japan's exports soar by 1,200 tonnes in five weeks."
    model = LLMModel(llm=Fake(write=lambda request: reply))
    checking, trusting = Editor(model, intervention, subject="Japan"), Editor(model, intervention, check=False)
    checked, unchecked = model.think_together(or_missing(each.edit(text)) for each in (checking, trusting))
    assert unchecked.endswith(reply)
    assert isinstance(checked, MissingAnswer) if fault else checked == unchecked
    assert [found for found, _ in checking.rejected.values()] == [fault] * bool(fault)


@given(st.text(min_size=1))
def test_a_text_is_never_a_faulty_rewrite_of_itself(text):
    assert fault_of_rewrite(f"China {text}", f"China {text}", text, ["China"]) is None
