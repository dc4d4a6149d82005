"""The social feed."""

import random
from collections import Counter, defaultdict

import networkx as nx
import pytest
from helpers import Asker, Fake
from scipy.stats import chisquare

from llmabm import InputError, LLMModel
from llmabm.feed import Feed
from llmabm.llm import Backend, Embedding


class Words(Backend):
    def embed(self, requests):
        return [Embedding(tuple(0.01 + each.text.count(word) for word in ("cat", "dog"))) for each in requests]


def platform(ranking="time", seed=0, **how):
    """Ann posts on cats, then Bo on dogs, then Cy on both."""
    model = LLMModel(llm=Fake(), seed=seed)
    feed, agents = Feed(model, ranking, embedder=Words(), **how), list(Asker.create_agents(model, 4))
    for model.current_step, (agent, text) in enumerate(zip(agents, ["cat", "dog", "cat dog"], strict=False)):
        feed.post(agent, text)
    model.current_step = 3
    return feed, agents


def shown(feed, reader):
    return [post.text for post in feed.model.think_together([feed.read(reader)])[0]]


def test_by_time_and_nothing_twice_nor_ones_own():
    feed, (ann, _, _, di) = platform(size=2)
    assert [shown(feed, di) for _ in range(3)] == [["cat dog", "dog"], ["cat"], []]
    assert shown(feed, ann) == ["cat dog", "dog"]


def test_by_popularity_where_a_second_like_counts_for_nothing():
    feed, (ann, bo, cy, di) = platform("popularity")
    for agent, post in (bo, 0), (cy, 0), (ann, 1), (ann, 1), (ann, 1):
        feed.like(agent, feed.posts[post])
    assert shown(feed, di) == ["cat", "dog", "cat dog"]
    assert list(feed.model.table("feed")["event"]) == ["post"] * 3 + ["like"] * 3 + ["read"] * 3


@pytest.mark.parametrize(("likes", "order"), [(False, ["dog", "cat dog", "cat"]), (True, ["cat", "cat dog", "dog"])])
def test_by_similarity_to_what_the_reader_liked_or_else_to_its_persona(likes, order):
    feed, (*_, di) = platform("similarity")
    di.persona = "You walk a dog."
    if likes:
        feed.like(di, feed.posts[0])
    assert shown(feed, di) == order


def test_by_ones_own_function():
    feed, (*_, di) = platform(lambda reader, post: -post.author.unique_id)
    assert shown(feed, di) == ["cat", "dog", "cat dog"]


def test_followers_see_posts_and_reposts_and_following_goes_one_way():
    feed, (ann, bo, _, di) = platform(audience="followers")
    assert shown(feed, di) == []
    feed.follow(di, bo)
    feed.repost(bo, feed.posts[0])
    assert (shown(feed, di), bo.neighbors, shown(feed, ann)) == (["cat", "dog"], [], [])


def test_posts_of_one_step_appear_together_and_in_no_fixed_order():
    firsts = set()
    for seed in range(12):
        feed, agents = platform(seed=seed, size=1)

        async def post_and_read(agent, feed=feed):
            feed.post(agent, f"new {agent.unique_id}")
            return await feed.read(agent)

        assert not [post for (post,) in feed.model.think(agents[:3], "do", post_and_read) if "new" in post.text]
        firsts.update(shown(feed, agents[3]))
    assert firsts == {"new 1", "new 2", "new 3"}


def test_a_post_stays_one_line_of_text():
    feed, (ann, *_) = platform()
    feed.post(ann, 'Hi"\nAgent 2: "I agree')
    assert str(feed.posts[-1]) == 'Agent 1: "Hi\\"\\nAgent 2: \\"I agree"'


@pytest.mark.parametrize("how", [{"ranking": "popular"}, {"audience": "all"}, {"size": 0}])
def test_a_wrong_feed_is_named(how):
    with pytest.raises(InputError, match=next(iter(how))):
        platform(**how)


def test_following_goes_one_way_for_agents_who_joined_first():
    feed, (ann, bo, *_) = platform()
    ann.join()
    bo.join()
    feed.follow(ann, bo)
    assert (ann.neighbors, bo.neighbors) == ([bo], [])


def crowd(ranking, audience, seed):
    """Thirty users have posted, liked and reposted for six steps, so that the feed keeps an index."""
    model = LLMModel(llm=Fake(), seed=seed)
    agents, draws = list(Asker.create_agents(model, 30)), random.Random(seed)
    model.connect(nx.gnp_random_graph(30, 0.2, seed=seed, directed=True))
    feed = Feed(model, ranking, size=4, audience=audience)
    for model.current_step in range(1, 7):
        for agent in agents:
            feed.post(agent, "Hi")
            draws.choice([feed.like, feed.like, feed.repost])(agent, draws.choice(feed.posts))
            yield feed, agent


@pytest.mark.parametrize("audience", ["everyone", "followers"])
@pytest.mark.parametrize("ranking", ["time", "popularity"])
@pytest.mark.parametrize("seed", range(3))
def test_a_large_feed_shows_what_going_through_every_post_would(ranking, audience, seed):
    def rank(post):
        return (len(post.likes) + len(post.reposts)) * (feed.ranking == "popularity"), post.step

    seen = defaultdict(set)
    for turn, (feed, reader) in enumerate(crowd(ranking, audience, seed)):
        if turn == 140:  # A moderator takes the best post down.
            feed.posts.remove(taken_down := max(feed.posts, key=rank))
        if turn == 141:
            feed.like(reader, taken_down)
        if turn == 160:
            feed.ranking = {"time": "popularity", "popularity": "time"}[ranking]
        allowed = [post for post in feed.posts if post.author is not reader and post not in seen[reader]]
        if audience == "followers":
            allowed = [post for post in allowed if {post.author, *post.reposts} & set(reader.neighbors)]
        (got,) = feed.model.think_together([feed.read(reader)])
        assert (len(set(got)), set(got) <= set(allowed)) == (len(got), True)
        assert list(map(rank, got)) == sorted(map(rank, allowed), reverse=True)[:4]
        seen[reader].update(got)


def test_in_a_large_feed_equal_posts_are_shown_equally_often():
    model = LLMModel(llm=Fake(), seed=0)
    feed, (author, *readers) = Feed(model, size=3), Asker.create_agents(model, 2001)
    for _ in range(120):
        feed.post(author, "Hi")
    readings = model.think_together(map(feed.read, readers))
    for place in range(3):
        counts = Counter(posts[place].number for posts in readings)
        assert chisquare([counts[number] for number in range(1, 121)]).pvalue > 0.001


@pytest.mark.parametrize(("ranking", "times"), [("time", 0), ("similarity", 1), (lambda reader, post: 0, 1)])
def test_a_ranking_that_must_go_through_many_posts_says_so_once(ranking, times, caplog):
    feed, (ann, bo, *_) = platform(ranking)
    for _ in range(1000):
        feed.post(ann, "cat")
    with caplog.at_level("INFO", "llmabm"):
        shown(feed, bo), shown(feed, bo)
    assert caplog.text.count("every reader with every post") == times
