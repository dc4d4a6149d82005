"""Every word that the library adds is a named prompt, so a model can run wholly in another language."""

import re
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

import mesa
import pytest
from helpers import ROOT, Fake, outputs
from pydantic import Field

from llmabm import History, InputError, LLMAgent, LLMModel, OneOf, Refusal, cognition
from llmabm.batch import fork, replay, run, sweep
from llmabm.batch.experiments import paraphrases
from llmabm.cognition import Mind, Planner, converse, pass_on, reflect
from llmabm.game_master import GameMaster, action, rule
from llmabm.llm import Embedding, Session
from llmabm.llm.protocol import prompt_text
from llmabm.llm.rewording import Rewording
from llmabm.prompts import Prompts, library_prompts, read_toml

NOON = datetime(2025, 6, 2, 12)
SPANISH = {name: text for name, text in read_toml(ROOT / "examples" / "plaza.toml").items() if "llmabm_" in name}
NAMES = list(library_prompts())
OF_THE_GAME_MASTER = set(NAMES[NAMES.index("llmabm_intend") : NAMES.index("llmabm_unsure")])
LISTING = SPANISH["llmabm_options"]


def in_another_script(templates):
    """Each Latin letter outside a slot becomes a Chinese one of its own."""

    def shifted(found):
        return found[0] if found[0][0] == "{" else chr(0x4E00 + ord(found[0]))

    return {name: re.sub(r"(?<!\{)\{\w+\}|[A-Za-z]", shifted, text) for name, text in templates.items()}


class Resident(LLMAgent):
    def 投票(self, 赞成: bool | None, 票数: Annotated[int, Field(ge=1, le=3)], 理由: str, 备注: str):
        """对提案投票。"""
        if not hasattr(self, "was_refused"):
            self.was_refused = True
            raise Refusal("还没开始。")

    def 等待(self):
        """什么也不做。"""

    async def do_everything(self, other, embedder):
        self.history = History()
        await self.choose("支持谁", [self, other], reason=True)
        await self.rate("几分", 1, 5)
        await self.act("今天开会。", [self.投票, self.等待])
        await converse([self, other], "要建公园吗", turns="volunteer", max_turns=2)
        del self.history
        planner, places = Planner(mind := Mind(self, embedder=embedder, checker=None)), ["家", "公园"]
        await mind.remember("桥断了。", NOON - timedelta(days=3))
        news = await mind.remember_speech("明天来我家。", NOON - timedelta(days=1), speaker="甲", hearer="乙")
        await pass_on(mind, news, NOON, speaker="乙", hearer="丙")
        await mind.remember_claim("我病了。", NOON, name="乙")
        mind.show([news], NOON)
        await reflect(mind, NOON)
        await planner.plan_day(NOON - timedelta(hours=4), NOON + timedelta(hours=10), places)
        await planner.activity(NOON)
        await planner.react([news], NOON, places)
        await mind.answer("你好吗", NOON)
        for day in range(7):
            await mind.answer("你好吗", NOON + timedelta(days=day), amnesia=True)
        return await mind.knows("桥断了吗", NOON), await mind.agrees("桥断了吗", "无")


def write(request):
    if request.schema:
        return '{"理由": "好", "备注": "好"}'
    return "为什么\uff1f\n2. 走路\n3. 吃饭\n4. 休息" if request.prefill.endswith("1.") else "好。"


def test_with_every_prompt_replaced_no_latin_letter_is_sent():
    class Town(LLMModel):
        prompts_file = cognition.PROMPTS

    llm = Fake(lambda request: [0] + [-30] * (len(request.options) - 1), write)
    embedder, embedded = Fake(name="embedder"), []
    embedder.embed = lambda requests: embedded.extend(requests) or [Embedding((1, len(r.text))) for r in requests]
    prompts = in_another_script(read_toml(cognition.PROMPTS) | dict(library_prompts()))
    model = Town(llm=llm, prompts=prompts, seed=4)
    first, second = Resident(model, persona="你是居民。"), Resident(model)
    assert model.think([first], "do_everything", second, embedder)[0][0] in ("Yes", "No", "I don't know")

    schemas = {request.schema for request in llm.requests if getattr(request, "schema", None)}
    (schema,) = schemas  # JSON Schema's own keywords stay as they are.
    for request in llm.requests + embedded:
        sent = prompt_text(request).replace(schema, "") + "".join(getattr(request, "options", ()))
        assert not re.search("[A-Za-z]", sent), sent
    of_robustness = {name for name in library_prompts() if re.search("letter|profile|paraphrase", name)}
    assert library_prompts().keys() - model.prompts.rendered == of_robustness | OF_THE_GAME_MASTER


class Villager(LLMAgent):
    @action("{player}送{数}个给{朋友}", consent="朋友", outcomes=["成功", "失败"])
    def 送(self, 数: int, 朋友: Annotated[object, OneOf(lambda self: self.model.agents)], outcome: str):
        """送礼。"""

    @rule("最多送{数}个", about="送")
    def 上限(self, 数: int):
        return True


def test_a_game_master_sends_no_latin_letter_either():
    prompts = in_another_script(library_prompts()) | {"llmabm_number_language": "digits"}
    lines = iter(["最多3个", "好", "送一些", "送给乙2个", "送给甲5个", "给甲"])
    llm = Fake(lambda request: [0] + [-30] * (len(request.options) - 1), lambda request: next(lines, "好"))
    model = LLMModel(llm=llm, prompts=prompts, seed=4)
    for name in "甲乙":
        Villager(model).name = name
    master = GameMaster(model)
    master.talk(model.agents)
    assert model.table("agreements")["terms"][0] == {"数": 3}
    assert {each.action for each in master.play(model.agents)} == {"送"}
    for request in llm.requests:
        assert not re.search("[A-Za-z]", sent := prompt_text(request) + "".join(request.options)), sent


def test_the_spanish_example_sends_none_of_the_librarys_english():
    llm = Fake(write=lambda request: "Hola. No estoy de acuerdo")
    folder = run(f"{ROOT / 'examples' / 'plaza.py'}:Plaza", "out", llm=llm, steps=3)
    assert all(len(folder.table(name)) for name in ("actions", "conversations", "feed"))

    def words(texts):
        return set(re.findall(r"[^\W\d]+", re.sub(r"\{\w+\}", "", " ".join(texts)).lower()))

    sent = words(f"{prompt_text(request)} {' '.join(request.options)}" for request in llm.requests)
    assert sent & words(library_prompts().values()) <= {"a", "en", "no", "y", "o", "n"}  # These are Spanish too.


def test_the_clock_can_have_24_hours():
    prompts = Prompts({"llmabm_am": "las {time24}", "llmabm_pm": "las {time24}"})
    assert cognition.wording.clock(datetime(2025, 6, 2, 17, 5), prompts) == "las 17:05"


@pytest.mark.parametrize(
    ("prompts", "cause"),
    [
        ({"llmabm_option": LISTING}, "llmabm_options"),
        ({"llmabm_options": "Elige."}, "must have {options}"),
        ({"llmabm_pm": "de la tarde"}, "must have one of"),
    ],
)
def test_a_wrong_name_or_slot_is_refused_in_a_file_as_in_an_override(prompts, cause):
    for arguments in (prompts, None), ({}, prompts):
        with pytest.raises(InputError, match=cause):
            Prompts(*arguments)


def test_labels_that_cannot_be_told_apart_are_refused():
    model = LLMModel(llm=Fake(), prompts={"llmabm_true": "no"})
    with pytest.raises(InputError, match="llmabm_true, llmabm_false"):
        model.think([(agent := Resident(model))], "act", "今天开会。", [agent.投票])


class Poll(LLMModel):
    def __init__(self, steps: int = 2, rng=None):
        super().__init__(rng=rng)
        LLMAgent(self)
        self.vote, self.datacollector = None, mesa.DataCollector({"vote": "vote"})

    def step(self):
        (self.vote,) = self.think(self.agents, "choose", f"{self.current_step}?", [1, 2])
        self.datacollector.collect(self)


def last_lines(folder):
    return [call["messages"][-1]["content"].splitlines()[-1].split()[0] for call in folder.iter_calls()]


def test_a_folder_records_only_the_lines_that_were_changed_and_resumes_only_with_them():
    assert run(Poll, "english", llm=Fake()).manifest["prompts"] == {}
    folder = run(Poll, "spanish", llm=Fake(), prompts={"llmabm_options": LISTING})
    assert (folder.manifest["prompts"], last_lines(folder)) == ({"llmabm_options": LISTING}, ["Responde"] * 2)
    assert last_lines(replay("spanish", "again", model=Poll)) == ["Responde"] * 2
    with pytest.raises(InputError, match="prompt llmabm_options is 'Answer with"):
        run(Poll, "english", llm=Fake(), prompts={"llmabm_options": LISTING})


def test_a_folder_replays_in_its_own_words_whatever_the_file_has_now(monkeypatch):
    file = Path("words.toml").absolute()
    monkeypatch.setattr(Poll, "prompts_file", file)
    file.write_text("")
    english = run(Poll, "english", llm=Fake())
    file.write_text(f'llmabm_options = "{LISTING}"')
    assert last_lines(run(Poll, "spanish", llm=Fake())) == ["Responde"] * 2
    assert outputs(replay("english", "one", model=Poll).path, ["model.csv"]) == outputs(english.path, ["model.csv"])
    file.unlink()
    assert last_lines(replay("spanish", "two", model=Poll)) == ["Responde"] * 2


def test_a_line_can_be_a_condition_and_can_change_in_a_fork():
    conditions = {"control": {}, "spanish": {"prompts": {"llmabm_options": LISTING}}}
    assert last_lines(sweep(Poll, "both", llm=Fake(), conditions=conditions)) == ["Answer"] * 2 + ["Responde"] * 2
    assert last_lines(replay("both", "again", model=Poll)) == ["Answer"] * 2 + ["Responde"] * 2
    run(Poll, "parent", llm=(llm := Fake()))
    forked = fork("parent", "fork", step=1, model=Poll, llms=[llm], prompts={"llmabm_options": LISTING})
    assert last_lines(forked) == ["Answer", "Responde"]


@pytest.mark.parametrize(
    ("name", "options", "sent"),
    [
        ("options reversed", ["赞成", "反对"], "你是居民。你有车。\n邻居选了赞成、反对\n只答反对、赞成之一。\n答"),
        ("other labels", ["赞成", "反对"], "你是居民。你有车。\n邻居选了赞成、反对\n只答字母X即赞成、Y即反对\n答"),
        ("other labels", ["A", "B"], "你是居民。你有车。\n邻居选了X、Y\n只答X、Y之一。\n答"),
        ("persona as a list", ["A", "B"], "简介\n- 你是居民。\n- 你有车。\n邻居选了A、B\n只答A、B之一。\n答"),
    ],
)
def test_a_rewording_keeps_to_the_models_language(name, options, sent):
    own = {"options": "只答{options}之一。", "comma": "、", "answer_prefill": "答", "profile": "简介"}
    own |= {"letters": "只答字母{letters}", "letter": "{letter}即{option}"}
    model = LLMModel(llm=(llm := Fake()), prompts={f"llmabm_{key}": text for key, text in own.items()})
    model.session.run.rewording = Rewording(name, model.prompts)
    model.think([LLMAgent(model, persona="你是居民。你有车。")], "choose", f"邻居选了{'、'.join(options)}", options)
    assert prompt_text(llm.requests[0]).strip() == sent


def test_a_paraphrase_is_asked_for_in_the_models_language_and_a_translation_is_none():
    templates = paraphrases.worth_rewording({"ask": "你是否赞成在河边建一座公园", "short": "回答"})
    replies = iter(["Build a river park?", "你同意在河边修一个公园吗"])
    llm, prompts = Fake(write=lambda request: next(replies)), Prompts(in_another_script(library_prompts()))
    assert paraphrases.written(templates, 1, llm, Session(), prompts) == {
        "paraphrase 1": {"ask": "你同意在河边修一个公园吗"}
    }
    assert not re.search("[A-Za-z]", prompt_text(llm.requests[0]))
