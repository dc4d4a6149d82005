"""A fake LLM whose reading of the news is known, and small corpora for it."""

import math
import re

from helpers import Fake
from scipy.special import log_softmax

from llmabm.models.news import News

LOOKS = ["terrible", "bad", "rather bad", "okay", "rather good", "good", "great"]


def _sure(request, option):
    return [math.log(1 - 1e-9) if each == option else -40 for each in request.options]


def newsy(way="change my mind", home=0, name="fake"):
    """SUNNY news is good and GRIM news terrible. The chance of a favorable answer is 0.2 + 0.1 for each look up."""

    def score(request):
        persona, prompt = request.messages[0].content, request.messages[-1].content
        if "terrible" in request.options:
            place = 3 if "SUNNY" in prompt else 0 if "GRIM" in prompt else 2
            return _sure(request, request.options[place + home * ("about America" in prompt)])
        if way in request.options:
            return _sure(request, way)
        if "don't know" in request.options:
            look = re.search(r"look ([a-z ]+) to you", prompt)
            favor = 0.2 + 0.1 * LOOKS.index(look[1] if look else "okay") - 0.1 * ("Republican" in persona)
            return [-40, math.log(0.9 - favor), math.log(favor), -40, math.log(0.1)]
        cues = {"Health": "hospital" in prompt, "Travel": "hiking" in persona}
        return log_softmax([6 * cues.get(option, 0) + 2 * (option == "Economy") for option in request.options])

    def write(request):
        return " it is not that simple." if "devil" in request.messages[-1].content else " Something happened."

    return Fake(score, write, name=name)


def corpus(path, rows, header="date,text,domain"):
    path.write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n", encoding="utf-8")
    return str(path)


def ran(llm=None, **params):
    model = News(llm=llm or newsy(), **{"seed": 1, "n": 4} | params)
    model.run_model()
    return model


def table(model, name):
    return model.datacollector.get_table_dataframe(name)


def years(model):
    return model.datacollector.get_model_vars_dataframe().set_index("year")
