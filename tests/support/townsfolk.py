"""A scripted stand-in for an LLM, which knows only what its prompt says, and an embedder and checker of words."""

import re
import zlib

import numpy as np
from helpers import Fake

from llmabm.llm import Backend, Embedding, Scores, Session
from llmabm.models.town import Town

BIG = re.compile("party|mayor|flooded|abroad|married|fire")
LINE = re.compile(r'"(.*)" (\S+) said this to [^.]+\.\Z')
FILLERS = {"that", "said", "hear", "want", "wants"}


class Words(Backend):
    name = "words"

    def embed(self, requests):
        vectors = np.full((len(requests), 64), 0.01)
        for vector, request in zip(vectors, requests, strict=True):
            for word in re.findall(r"\w{4,}", request.text.lower()):
                vector[zlib.crc32(word.encode()) % 64] += 1
        return [Embedding(tuple(vector.tolist())) for vector in vectors]

    def entail(self, requests):
        """A hypothesis follows if the premise has all its words, and contradicts it if each has a word of its own."""
        pairs = [(words_of(request.premise), words_of(request.hypothesis)) for request in requests]
        labels = [0 if said <= known else 1 if known <= said else 2 for known, said in pairs]
        return [Scores(tuple(-0.01 if place == label else -9.0 for place in range(3))) for label in labels]


def words_of(text):
    return {word.lower() for word in re.findall(r"[A-Z]\w+|\w{4,}|\d+", text)} - FILLERS


def noted(request):
    words, speaker = LINE.search(request.messages[-1].content).groups()
    for first, third in [("I hear that ", ""), ("I am", f"{speaker} is"), ("I want", "wants"), ("my", f"{speaker}'s")]:
        words = re.sub(rf"\b{first}\b", third, words)
    return words


def favouring(request, *wanted):
    best = next((option for option in wanted if option in request.options), None)
    return [-1.0 if best is None else -0.01 if option == best else -30.0 for option in request.options]


def score(request):
    prompt = request.messages[-1].content
    memories, _, question = prompt.rpartition("Question:")
    if request.options in (("big", "casual"), ("Event", "Chat")):
        return favouring(request, request.options[0 if BIG.search(prompt.rpartition("Memory:")[2]) else 1])
    if request.options == ("Fact", "Chat"):
        return favouring(request, "Fact" if BIG.search(noted(request)) else "Chat")
    if request.options == ("Common", "Rare"):
        return favouring(request, "Common" if "married" in prompt else "Rare")
    if "an invitation" in question:
        return favouring(request, "Yes" if BIG.search(memories) else "No")
    if request.prefill == "It happens":
        days = re.findall(r"on \w+day", prompt)
        return favouring(request, *["right now"] * ("fire" in prompt), *days, "next month")
    if asked := re.search(r"Do you know (?:who (\w+)|about .*?(party|mayor|festival|abroad))", question):
        return favouring(request, "Yes" if (asked[1] or asked[2]) in memories else "No")
    if "Whose name is missing" in question:
        return favouring(request, *re.findall(r"(\w+) is (?:throwing|running)", question))
    if "You will go to the party" in prompt:
        return favouring(request, "Tuesday", "the cafe", "7 pm" if "end?" in prompt else "5 pm")
    if "You will fight the fire" in prompt:
        return favouring(request, "Monday", "the cafe", "this moment")
    if request.prefill == "It is on":
        return favouring(request, request.options[0])
    if "You will" in prompt or "from 4 pm" in prompt or "evening" in prompt:
        return favouring(request, "home")
    if request.prefill == "I will be at":
        return favouring(request, "the cafe" if " am to" in prompt else "home")
    return favouring(request)


def write(request):
    prompt = request.messages[-1].content
    if request.prefill == "Today I will":
        return " fight the fire" if "fire" in prompt else " go to the party" if "party" in prompt else " read a book"
    if request.prefill == "I will":
        return " have something to eat"
    if "short steps" in request.prefill:
        return " Sit down\n" + "".join(f"{n}. Eat at a table\n" for n in range(2, int(request.prefill.split()[0]) + 1))
    if request.prefill == "1.":
        return " Who is Nina?\n2. What is new?\n3. Where is Jo?"
    if request.prefill == "I realise that":
        return " Nina is good company (1, 2)."
    if request.prefill == "Note: Fact:":
        return noted(request)
    if news := re.search(r"News: (.*) \S+ tells it\.\Z", prompt):
        return news[1]
    return f"Good day, {re.sub('[0-9]', 'o', f'{request.seed:x}')}."


def townsfolk(**changes):
    return Fake(**{"score": score, "write": write} | changes)


def town(llm=None, **params):
    session = Session()
    session.source(Words())
    return Town(llm=llm or townsfolk(), session=session, embedder="words", checker="words", **{"seed": 0} | params)


def lived(llm=None, **params):
    model = town(llm, **params)
    model.run_model()
    return model


def table(model, name):
    return model.datacollector.get_table_dataframe(name)
