import dataclasses
import pickle
import sqlite3
from collections import namedtuple
from contextlib import closing

import pytest
from helpers import Fake, ask
from hypothesis import given
from hypothesis import strategies as st
from mock_server import conformist

from llmabm import InputError, LLMWarning, StoreError, TransientError
from llmabm.llm import Backend, Message, ScoreRequest, Scores, ServerLLM, Session, Text, TextRequest
from llmabm.llm.encoding import call_key
from llmabm.llm.store import CallStore

REQUEST = TextRequest((Message("user", "Hello"),), seed=1)


def hello(agent):
    return agent.say("Hello")


def test_a_stored_reply_is_not_asked_for_again(tmp_path):
    first, second = Fake(), Fake()
    with Session(tmp_path / "calls.sqlite") as session:
        before = ask(first, hello, n=3, session=session)
    with Session(tmp_path / "calls.sqlite") as session:
        assert ask(second, hello, n=3, session=session) == before
    assert (len(first.requests), len(second.requests)) == (3, 0)
    with Session(tmp_path / "calls.sqlite") as session, pytest.raises(InputError, match="no longer gives the reply"):
        ask(Fake(write=lambda _: "changed"), hello, n=3, session=session)


@pytest.mark.parametrize(("fixed", "calls"), [(True, 1), (False, 2)])
def test_only_a_fixed_model_is_cached_between_stores(fixed, calls):
    llm = Fake(fixed=fixed)
    ask(llm, hello)
    ask(llm, hello)
    assert len(llm.requests) == calls


def test_sampled_mode_does_not_take_scores_from_the_cache():
    llm = Fake(write=lambda _: "b", fixed=True)
    assert ask(llm, lambda agent: agent.score("Which?", ["a", "b"])) != [None]
    llm.scores = False
    assert ask(llm, lambda agent: agent.score("Which?", ["a", "b"])) == [None]


def test_every_part_of_a_request_and_identity_is_in_the_key():
    changes = {"messages": (Message("system", "Hello"),), "seed": 2, "temperature": 0.5, "top_p": 0.5}
    changes |= {"max_tokens": 1, "prefill": "x", "stop": ("x",), "schema": "{}", "options": ("x",)}
    assert changes.keys() == {field.name for field in dataclasses.fields(REQUEST)}
    keys = {call_key({"dtype": "a"}, dataclasses.replace(REQUEST, **{name: value})) for name, value in changes.items()}
    assert len(keys | {call_key({"dtype": "a"}, REQUEST), call_key({"dtype": "b"}, REQUEST)}) == len(changes) + 2


@given(st.text(st.characters()), st.lists(st.floats(allow_nan=False, allow_infinity=False)))
def test_replies_come_back_exactly(text, numbers):
    store = CallStore()
    written, scored = Text(text, raw=text, notes=(text,)), Scores(tuple(numbers))
    store.put([("a", REQUEST, written), ("b", ScoreRequest((), ()), scored)])
    assert [reply for _, reply in store.get(["a", "b"]).values()] == [written, scored]


def test_the_first_writer_wins(tmp_path):
    one, other = CallStore(tmp_path / "shared"), CallStore(tmp_path / "shared")
    one.put([("key", REQUEST, Text("first"))])
    other.put([("key", REQUEST, Text("second"))])
    assert other.get(["key"])["key"][1] == Text("first")


def test_a_store_refuses_another_model_under_the_same_name(tmp_path):
    def with_revision(revision):
        llm = Fake()
        llm.identity = lambda: {"revision": revision}
        with Session(tmp_path / "calls.sqlite") as session:
            ask(llm, hello, session=session)

    with_revision("old")
    with pytest.raises(InputError, match="revision was old"):
        with_revision("new")


def test_two_unnamed_back_ends_cannot_be_mistaken_for_each_other():
    class Mine(Backend):
        def __init__(self, mood):
            self.mood = mood

    session = Session()
    assert session.source(Mine("glad")) is session.source(Mine("glad"))
    with pytest.raises(InputError, match="both named 'Mine'"):
        session.source(Mine("sad"))


def test_a_damaged_or_newer_store_is_named_and_left_alone(tmp_path):
    path = tmp_path / "calls.sqlite"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer llmabm"):
        CallStore(path)
    other = tmp_path / "notes.txt"
    other.write_text("my notes " * 200)
    with pytest.raises(StoreError, match=r"notes\.txt"):
        CallStore(other)
    assert other.read_text() == "my notes " * 200


def test_errors_cross_a_process_boundary():
    copy = pickle.loads(pickle.dumps(TransientError("busy", wait=2)))
    assert (str(copy), copy.wait) == ("busy", 2)


def test_a_session_does_not_change_the_back_end_that_it_is_given(server, tmp_path):
    server.respond = lambda body: conformist(body, logprobs=False)
    llm = ServerLLM("mock", server.url)
    before = dict(vars(llm))
    for _ in range(2):  # The second session learns from the store that there are no scores.
        with Session(tmp_path / "calls.sqlite") as session, pytest.warns(LLMWarning, match="no log-prob"):
            ask(llm, lambda agent: agent.choose("Which?", ["O", "I"]), session=session)
    assert {name: vars(llm)[name] for name in before} == before


def test_a_new_field_of_a_message_changes_no_key():
    longer = namedtuple("Message", ["role", "content", "name"], defaults=[""])
    assert call_key({}, dataclasses.replace(REQUEST, messages=(longer("user", "Hello"),))) == call_key({}, REQUEST)


def journal(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("PRAGMA journal_mode").fetchone()[0]


@pytest.mark.parametrize(("kind", "mode"), [("ext4", "wal"), ("nfs4", "delete"), ("lustre", "delete")])
def test_no_write_ahead_log_is_kept_on_a_networks_disk_or_in_the_shared_cache(tmp_path, monkeypatch, kind, mode):
    disk = namedtuple("Disk", "mountpoint fstype")
    disks = [disk("/", "ext4"), disk(str(tmp_path), "autofs"), disk(str(tmp_path), kind), disk("/other", "nfs")]
    monkeypatch.setattr("psutil.disk_partitions", lambda all: disks)
    with Session(tmp_path / "calls.sqlite") as session:
        ask(Fake(fixed=True), hello, session=session)
        assert (journal(tmp_path / "calls.sqlite"), journal(tmp_path / "cache" / "calls.sqlite")) == (mode, "delete")


def test_a_store_opens_where_its_uri_names_a_host_as_on_a_windows_network_drive(tmp_path, monkeypatch):
    as_uri = type(tmp_path).as_uri
    monkeypatch.setattr(type(tmp_path), "as_uri", lambda path: as_uri(path).replace("file:///", "file://"))
    with Session(path := tmp_path / "50% #1" / "calls.sqlite") as session:
        ask(Fake(), hello, session=session)
    assert path.exists()
    assert CallStore(path, read_only=True).has_replies()
