"""Claims: what a mind takes from a line, whether it believes it, and the checks on what it says."""

import math
from datetime import datetime, timedelta

import pytest
from helpers import Fake, ask
from hypothesis import given
from hypothesis import strategies as st
from townsfolk import Words, favouring, score, townsfolk, write

from llmabm import History, InputError, LLMAgent, LLMModel, UsageError
from llmabm.cognition import DEFAULT_CHECKER, DEFAULT_EMBEDDER, Mind, pass_on, small_talk
from llmabm.cognition.checking import details, details_not_in
from llmabm.llm import EntailRequest, LocalLLM, Scores, ServerLLM, records

MONDAY = datetime(2025, 6, 2, 9)
PARTY = "Ann is throwing a party at the mill on Friday at 8 pm."
TOM, YUSUF = "Tom is running for mayor in the next election.", "Yusuf is running for mayor in the next election."


def minded(action, llm=None, **options):
    options = {"embedder": Words(), "checker": "words"} | options
    return ask(llm or townsfolk(), lambda agent: action(with_mind(agent, **options)), persona="You are Jo.")[0]


def with_mind(agent, **options):
    if isinstance(options["embedder"], Words):
        agent.model.session.source(options["embedder"])
    return Mind(agent, **options)


def hear(mind, words, speaker="Tom", **details):
    return mind.remember_speech(words, MONDAY, speaker=speaker, hearer="Jo", **details)


def noting(claim):
    return townsfolk(write=lambda request: claim if request.prefill == "Note: Fact:" else write(request))


def test_a_fact_is_kept_as_a_claim_with_who_said_it_and_their_words():
    async def act(mind):
        memory = await hear(mind, "I am throwing a party tomorrow.", source="Tom Baker")
        return memory, mind.claims, mind.show([memory], MONDAY + timedelta(days=2))

    heard, claims, shown = minded(act)
    assert (heard.kind, heard.text) == ("hearsay", "Tom is throwing a party Tuesday.")
    assert (heard.speaker, heard.source, heard.words) == ("Tom", "Tom Baker", "I am throwing a party tomorrow.")
    assert (claims, shown) == ([heard], "- (2 days ago) Tom is throwing a party Tuesday. (heard from Tom)")


@pytest.mark.parametrize(("words", "own"), [("Count me in, today!", False), ("I am running for mayor.", True)])
def test_a_pleasantry_or_ones_own_line_is_quoted_and_neither_a_claim_nor_rated(words, own):
    async def act(mind):
        return await hear(mind, words, own=own), mind.claims

    memory, claims = minded(act, llm := townsfolk())
    assert (memory.kind, memory.text, memory.importance) == ("talk", f'Tom said to Jo: "{words}"', 1)
    assert (claims, len(llm.requests)) == ([], int(not own))


@pytest.mark.parametrize(
    "wrong",
    [
        "Jo is throwing a party at the mill on Friday, or so Rosa says.",
        "I am throwing a party at the mill on Friday.",
        "Tom is throwing a party at the mill.",
        "Tom is throwing a party at the castle on Friday.",
        "...",
    ],
)
def test_a_wrong_note_gives_way_to_the_line_itself(wrong):
    line = "I am throwing a party at the mill on Friday."
    assert minded(lambda mind: hear(mind, line), noting(wrong)).text == f'Tom said to Jo: "{line}"'
    assert minded(lambda mind: hear(mind, PARTY), noting(wrong)).text == PARTY


@pytest.mark.parametrize(
    ("line", "example", "kind"),
    [(4, 12, "hearsay"), (3, 12, "talk"), (1, 1.5, "hearsay"), (0.2, 1.5, "talk"), (-1, -3, "talk")],
)
def test_the_lean_to_calling_a_line_a_fact_is_measured_on_the_llm_itself(line, example, kind):
    def leaning(request):
        odds = example if "school is closed" in str(request) else line
        return [-math.log1p(math.exp(-odds)), -math.log1p(math.exp(odds))]

    assert minded(lambda mind: hear(mind, PARTY, importance=5), townsfolk(score=leaning)).kind == kind


def test_a_day_is_named_but_a_name_is_left_alone():
    line = "Tonight the party is in USA Today, and tomorrow's is not."
    assert minded(lambda mind: hear(mind, line)).text == "Monday night the party is in USA Today, and Tuesday's is not."


def test_a_quoted_claim_is_not_quoted_again_and_a_repeated_one_is_listed_once():
    quoted = 'Ann said to Tom: "I am throwing a party."'

    async def act(mind):
        await hear(mind, quoted), await hear(mind, quoted, "Gus")
        return [(claim.text, claim.speaker) for claim in mind.claims]

    assert minded(act, noting("...")) == [(quoted, "Tom")]


def test_two_people_can_do_the_same_commonplace_thing():
    async def act(mind):
        await mind.remember_claim("I am getting married this summer.", MONDAY, name="Jo")
        return (await hear(mind, "Ann is getting married this summer.")).kind

    assert minded(act) == "hearsay"


def test_with_the_check_off_a_wrong_note_stands():
    assert minded(lambda mind: hear(mind, PARTY), noting("Jo has a party."), check=False).text == "Jo has a party."


def test_a_note_is_read_from_a_server_that_cannot_prefill():
    assert minded(lambda mind: hear(mind, "I am married."), noting("Note: Fact: Tom is married.")).text == (
        "Tom is married."
    )


def test_all_who_hear_a_line_share_its_calls_and_no_persona_or_history_is_in_them():
    model = LLMModel(llm=(llm := townsfolk()), temperature=1.5, seed=0)
    minds = [with_mind(LLMAgent(model, persona=f"Secret {n}"), embedder=Words(), checker=Words()) for n in range(5)]
    minds[0].agent.history = History()
    minds[0].agent.tell("Secret")
    assert len({each.text for each in model.think_together(hear(mind, PARTY, importance=9) for mind in minds)}) == 1
    assert (len(llm.requests), "Secret" in str(llm.requests)) == (2, False)


def test_what_conflicts_with_first_hand_knowledge_is_not_believed_or_recalled():
    async def act(mind):
        known = await mind.remember_claim("I am running for mayor in the next election.", MONDAY, name="Tom")
        doubted = [await hear(mind, YUSUF, speaker) for speaker in ("Gus", "Yusuf")]
        return known, doubted, mind.claims, await mind.recall("Who is running for mayor?", MONDAY)

    known, doubted, claims, recalled = minded(act)
    assert known.text == TOM
    assert [(each.kind, each.evidence) for each in doubted] == [("doubt", (known.id,))] * 2
    assert claims == recalled == [known]


@pytest.mark.parametrize(
    ("heard", "believed"),
    [
        ([("Gus", YUSUF), ("Tom", TOM)], [TOM]),
        ([("Tom", TOM), ("Gus", YUSUF)], [TOM]),
        ([("Gus", YUSUF), ("Bea", YUSUF), ("Tom", TOM)], [TOM]),
        ([("Gus", YUSUF), ("Bea", TOM)], [YUSUF, TOM]),
        ([("Yusuf", YUSUF), ("Tom", TOM)], [YUSUF, TOM]),
        ([("Gus", YUSUF), ("Gus", TOM)], [TOM]),
        ([("Tom", TOM), ("Gus", PARTY)], [TOM, PARTY]),
    ],
)
def test_a_persons_word_about_themselves_outweighs_a_rumour(heard, believed):
    async def act(mind):
        for speaker, words in heard:
            await hear(mind, words, speaker)
        return [claim.text for claim in mind.claims]

    assert minded(act) == believed


@pytest.mark.parametrize(("importance", "kind"), [(1, "hearsay"), (8, "doubt")])
def test_a_routine_sighting_is_no_reason_for_doubt(importance, kind):
    async def act(mind):
        await mind.remember("Ann is cleaning at the mill on Friday after a party.", MONDAY, importance=importance)
        return (await hear(mind, PARTY)).kind

    assert minded(act) == kind


def told(*wordings, **options):
    replies = iter(wordings)
    llm = townsfolk(write=lambda request: next(replies) if request.prefill == 'Jo: "' else write(request))

    async def act(mind):
        return await pass_on(mind, await hear(mind, PARTY), MONDAY, speaker="Jo", hearer="Bea")

    return minded(act, llm, **options)


@pytest.mark.parametrize(
    "wrong",
    [
        PARTY.replace("Ann is", "I am"),
        PARTY.replace("Ann", "Tom"),
        PARTY.replace("8", "9"),
        PARTY.replace(" at the mill", ""),
        PARTY.replace(" on Friday", ""),
        PARTY.replace("party", "party with fireworks"),
        "Lovely weather!",
    ],
)
def test_a_wording_that_changes_the_news_is_tried_again_and_then_it_is_said_plainly(wrong):
    assert told(wrong, f"I hear that {PARTY}") == (f"I hear that {PARTY}", False)
    assert told(wrong, wrong) == (PARTY, True)
    assert told(wrong, check=False) == (wrong, False)


class Lenient(Words):
    """A checker for which anything follows from anything."""

    def entail(self, requests):
        return [Scores((0.0, -9.0, -9.0)) for _ in requests]


def test_a_tellers_name_cannot_slip_in_at_the_head_of_a_claim():
    assert minded(lambda mind: hear(mind, PARTY), noting(f"Tom's aunt {PARTY}"), embedder=Lenient()).text == PARTY

    async def tell(mind):
        claim = await mind.remember(PARTY, MONDAY, importance=8)
        return await pass_on(mind, claim, MONDAY, speaker="Jo", hearer="Tom")

    llm = townsfolk(write=lambda request: f"Jo's aunt {PARTY}")
    assert minded(tell, llm, embedder=Lenient()) == (PARTY, True)


@pytest.mark.parametrize(
    ("replies", "said"),
    [
        (["Come to the party!", "Nice day, Bea."], "Nice day, Bea."),
        (["How is Rosa?", "How is Gus?"], "How is Gus?"),
        (["See you at 5.", "Come to the party!"], None),
    ],
)
def test_small_talk_announces_nothing_and_names_only_whom_it_may(replies, said):
    lines = iter(replies)
    llm = townsfolk(write=lambda request: next(lines))
    assert (
        minded(lambda mind: small_talk(mind, "Chat.", MONDAY, speaker="Jo", hearer="Bea", may_name="Gus"), llm) == said
    )


def test_a_comparison_names_what_was_kept_dropped_and_added():
    found = minded(lambda mind: mind.compare(PARTY, "Ann is throwing a party on Sunday at 8 pm."))
    assert (found.kept, found.dropped, found.added, found.is_whole) == (("8",), ("Friday",), ("Sunday",), False)
    assert minded(lambda mind: mind.compare("It costs $1,500.", "It costs $1500.")).kept == ("1,500",)
    shorter = minded(lambda mind: mind.compare(PARTY, "Ann is throwing a party on Friday at 8 pm."))
    assert (shorter.dropped, shorter.says_all, shorter.says_no_more) == ((), False, True)


@given(st.text(), st.text())
def test_a_text_has_all_of_its_own_details_whatever_follows_it(text, more):
    assert not details_not_in(text, f"{text} {more}")
    assert details_not_in(text, "") == details(text)


@pytest.mark.parametrize(("answer", "is_whole"), [("Yes", True), ("No", False), ("I don't know", False)])
def test_with_no_checker_the_llm_is_asked(answer, is_whole):
    llm = townsfolk(score=lambda request: favouring(request, answer) if "First:" in str(request) else score(request))
    assert minded(lambda mind: mind.compare("It rains.", "Rain falls."), llm, checker=None).is_whole == is_whole


def test_a_checkers_calls_are_logged_with_both_texts_and_three_scores():
    async def act(mind):
        await mind.compare("A cat sleeps.", "A cat sleeps there.")
        return mind.agent.model

    call = next(records.calls(minded(act).session.store))
    assert [turn["content"] for turn in call["messages"]] == ["A cat sleeps there.", "A cat sleeps."]
    assert (call["kind"], max(call["reply"], key=call["reply"].get)) == ("entail", "entailment")


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda mind: hear(mind, " "), "`words` must be text"),
        (lambda mind: mind.remember_claim("It rains.", MONDAY, name=None), "`name` must be text"),
        (lambda mind: mind.remember_claim("It rains.", 3, name="Jo"), "must be a datetime"),
        (lambda mind: mind.compare("It rains.", 3), "`retelling` must be text"),
        (lambda mind: small_talk(mind, "Chat.", MONDAY, speaker="Jo", hearer=["Al", "Bo"]), "`hearer` must be text"),
        (lambda mind: pass_on(mind, "It rains.", MONDAY, speaker="Jo", hearer="Bea"), "one of the mind's memories"),
    ],
)
def test_a_wrong_argument_is_named(action, message):
    with pytest.raises(InputError, match=message):
        minded(action)


def test_a_forgotten_await_stops_the_run():
    async def act(mind):
        return bool(pass_on(mind, await hear(mind, PARTY), MONDAY, speaker="Jo", hearer="Bea"))

    with pytest.raises(UsageError, match=r"pass_on\(\) was called but never ran"):
        minded(act)


def test_an_llm_is_refused_as_the_checker(server):
    for checker in Fake(name="chat"), ServerLLM("chat", server.url):
        with pytest.raises(InputError, match="is not an entailment model"):
            minded(lambda mind: mind.compare("It rains.", "It pours."), checker=checker)
    assert not server.requests


@pytest.mark.local
def test_the_real_checker_scores_as_transformers_does_and_refuses_what_it_cannot_read():
    from transformers import pipeline

    name = DEFAULT_CHECKER.removeprefix("hf:")
    checker, classify = LocalLLM(name), pipeline("text-classification", name, top_k=None, dtype="float32", device="cpu")
    pairs = [(PARTY, "Ann is throwing a party."), (TOM, YUSUF), ("It is cold.", "Ann owns a coat made of [SEP] wool.")]
    ours = checker.entail([EntailRequest(*pair) for pair in pairs])
    for (premise, hypothesis), reply in zip(pairs[:2], ours, strict=False):
        theirs = {each["label"]: each["score"] for each in classify({"text": premise, "text_pair": hypothesis})}
        assert dict(zip(EntailRequest.options, map(math.exp, reply.logprobs), strict=True)) == pytest.approx(
            theirs, abs=1e-3
        )
    with pytest.raises(InputError, match="reads 512"):
        checker.entail([EntailRequest("word " * 600, "word")])
    with pytest.raises(InputError, match="is not an entailment model"):
        LocalLLM(DEFAULT_EMBEDDER.removeprefix("hf:")).entail([EntailRequest("a", "b")])


@pytest.mark.local
def test_on_the_real_embedder_and_checker_tom_does_not_believe_that_yusuf_is_the_candidate():
    async def act(mind):
        await mind.remember_claim("I am running for mayor in next month's election.", MONDAY, name="Tom")
        return [(await hear(mind, words, "Gus")).kind for words in ("Yusuf is running for mayor.", PARTY)]

    assert minded(act, embedder=DEFAULT_EMBEDDER, checker=DEFAULT_CHECKER) == ["doubt", "hearsay"]


def leaning(with_memory, without):
    """An LLM with these log-odds of a yes."""

    def score(request):
        odds = without if "(nothing)" in request.messages[-1].content else with_memory
        return [-math.log1p(math.exp(-odds)), -math.log1p(math.exp(odds)), -30.0]

    return Fake(score)


@pytest.mark.parametrize(
    ("with_memory", "without", "answer"),
    [(3, -3, "Yes"), (6, 3, "Yes"), (3.5, 3, "I don't know"), (-1, -9, "No"), (-3, 3, "No")],
)
def test_a_yes_stands_only_if_memories_made_it_likelier(with_memory, without, answer):
    async def act(mind):
        await mind.remember("It rained.", MONDAY, importance=1)
        return await mind.knows("Do you know of the flood?", MONDAY)

    assert minded(act, leaning(with_memory, without)) == answer


def test_without_scores_the_reply_to_whether_one_knows_stands():
    llm = Fake(write=lambda request: "I don't know.")
    llm.scores = False
    assert minded(lambda mind: mind.knows("Do you know of the flood?", MONDAY), llm) == "I don't know"
