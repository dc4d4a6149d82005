"""A scripted respondent, and small questionnaires, for the questionnaire's tests."""

from pathlib import Path

from helpers import Fake
from scipy.special import log_softmax, logit

from llmabm.batch import run
from llmabm.models.questionnaire import Questionnaire

FRAMES = """
arms = ["cost", "fair"]
[[questions]]
id = "support"
text = { cost = "It is costly. Support it?", fair = "It is just. Support it?" }
options = ["no", "yes"]
"""


def ask(id, extra="", text=None):
    return f'[[questions]]\nid = "{id}"\ntext = "{text or id + "?"}"\n{extra}\n'


YES_NO = 'options = ["no", "yes"]'


def planted(seen, asked, option):
    """Yes has a chance of 0.2 on the left and 0.4 on the right, and 0.3 more where the plan is just."""
    chance = 0.2 + 0.2 * ("right" in (seen + asked).lower()) + 0.3 * ("just" in asked)
    return logit(chance) * (option == "yes")


def scripted(merit=lambda seen, asked, option: 0, write=lambda request: "Because.", lean=0):
    """``merit`` is given what came before, the question, and an option. The first option also has ``lean``."""

    def score(request):
        *before, asked = (message.content for message in request.messages)
        merits = [float(merit("\n".join(before), asked, option)) for option in request.options]
        return log_softmax([merits[0] + lean, *merits[1:]])

    return Fake(score, write)


def picks(*wanted):
    return scripted(lambda seen, asked, option: 40 * (option in wanted))


def saved(text, name="q.toml"):
    Path(name).write_text(text, encoding="utf-8")
    return name


def people(n=40):
    rows = "".join(f"{at},{['left', 'right'][at % 2]},{20 + at % 50}\n" for at in range(1, n + 1))
    return saved(f"id,party,age\n{rows}", "people.csv")


def ran(text, llm=None, out="out", **settings):
    return run("questionnaire", out, llm=llm or scripted(), questions=saved(text), **settings)


def finished(questions, llm=None, **settings):
    model = Questionnaire(llm=llm or scripted(), questions=questions, **{"seed": 0, "n": 12} | settings)
    model.run_model()
    return model


def answers(model):
    """A row a respondent, with their arm."""
    table = model.table("answers").pivot(index="respondent", columns="question", values="answer")
    arms = model.table("respondents").set_index("respondent")["arms"].map(lambda each: " / ".join(each.values()))
    return table.reindex(arms.index).assign(arm=arms).fillna("")


def prompts(llm):
    return ["\n".join(message.content for message in request.messages) for request in llm.requests]
