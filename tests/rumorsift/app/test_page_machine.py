"""Two people with two tabs each do everything at random, while the server is killed, and see what a plain model says.

A tab acts on what it last saw, which is often out of date. ``PAGE_SEEDS=40`` tries more seeds.
"""

import copy
import os
import random
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest

from tests.page_model import DISPUTED, SKIP, Model, RefusedError
from tests.support import eventually, has_ended, serving, start_no_learner, write_rows

TEAM = ["ann", "bo"]
POSTS = [f"p{number}" for number in range(10)]
NEW_CLASSES = ["satire", "spam"]
ACTIONS_IN_A_LIFE = 90
# Where the server kills itself, and whether the change that it was making is then kept.
TRAPS = {
    "rumorsift_core.run.changes.StoredChanges.add": False,
    "rumorsift_core.run.changes.StoredChanges.close": False,
    "rumorsift.app.server.labelling.Labelling._standings": True,
}


class Tab:
    """A browser tab: what it last saw, and the requests that the page's script would send."""

    def __init__(self, machine, who, name):
        self.machine = machine
        self.random = machine.random
        self.who = who
        self.key = (who, name)
        self.card = None
        self.is_sought = False
        self.status = None
        self.answers = {}
        self.notes = {}

    def send(self, path, **body):
        body |= {"tab": self.key[1], "run": self.status["run"]}
        return self.machine.clients[self.who].post(f"/api/{path}", json=body)

    def learn(self, standings):
        for post, answer, notes, *_ in standings:
            self.answers[post] = answer
            self.notes[post] = dict(notes).get(self.who, "")

    def is_open(self, post):
        is_taken = any(tab.card == post for tab in self.machine.tabs if tab is not self)
        return not is_taken and not self.machine.model.answer(post, self.who)

    def show(self, post):
        if post:
            assert self.is_open(post["id"])
        else:
            assert not any(map(self.is_open, POSTS))
        self.card = post and post["id"]
        self.is_sought = bool(post and post["sought"])

    def reload(self):
        self.status = self.machine.clients[self.who].get("/api/status").json()
        self.learn(self.send("answers", ids=POSTS).json())
        self.show(self.send("next").json()["post"])

    def poll(self):
        self.status = self.machine.clients[self.who].get("/api/status").json()
        self.learn(self.send("answers", ids=POSTS).json())
        keeps = self.card and self.send("showing", post=self.card).json()["keeps"]
        assert not self.card or keeps == self.is_open(self.card)
        if not keeps:
            self.show(self.send("next").json()["post"])

    def change(self, in_the_model, path, **body):
        """Make a change in both. Return the model's result and the server's reply, or None if both refuse."""
        model = self.machine.model
        self.machine.last_model = copy.deepcopy(model)
        try:
            result = in_the_model(model)
        except RefusedError:
            reply = self.send(path, **body)
            assert reply.status_code in (400, 409), reply.text
            return None
        reply = self.send(path, **body)
        assert reply.status_code == 200, reply.text
        self.learn(reply.json()["standings"])
        return result, reply.json()

    def any_class(self):
        return self.random.choice(self.status["classes"])[0]

    def give(self, seen, is_sought, answer=None):
        answer = answer or (SKIP if self.random.random() < 0.2 else ["label", self.any_class()])
        body = {"before": seen, "after": answer, "sought": is_sought}
        done = self.change(lambda model: model.give(self.key, seen, answer, is_sought), "answer", **body)
        if done and "post" in done[1]:
            self.show(done[1]["post"])
        elif self.card in seen:
            self.show(self.send("next").json()["post"])

    def answer_the_card(self):
        if self.card:
            self.give({self.card: []}, self.is_sought)

    def answer_rows(self):
        posts = self.random.sample(POSTS, self.random.choice([1, 1, 1, 3]))
        self.give({post: self.answers[post] for post in posts}, True)

    def answer_a_dispute(self):
        for post in [post for post in POSTS if self.answers[post] == DISPUTED][:1]:
            self.give({post: DISPUTED}, True, self.random.choice([SKIP, None]))

    def confirm(self):
        post = self.random.choice(POSTS)
        if self.answers[post][:1] == ["label"]:
            self.give({post: self.answers[post]}, True, self.answers[post])

    def write_a_note(self):
        post = self.random.choice(POSTS[:2])
        seen = self.notes[post]
        text = self.random.choice(["", "one", "two", "three"])
        words = ["your note", f"number {post}"]
        body = {"id": post, "before": seen, "text": text}
        self.change(lambda model: model.set_value(self.key, (post, self.who), seen, text, words), "note", **body)

    def choose(self, what, seen, name):
        body = {"before": seen, "name": name}
        self.change(lambda model: model.set_value(self.key, what, seen, name, [name]), f"choose/{what}", **body)

    def choose_the_positive(self):
        self.choose("positive", self.status["positive"], self.any_class())

    def choose_the_aim(self):
        seen = "stories" if self.status["seeks_stories"] else "model"
        self.choose("aim", seen, self.random.choice(["stories", "model"]))

    def add_a_class(self):
        name = self.random.choice(NEW_CLASSES)
        self.change(lambda model: model.add_class(self.key, name), "choose/new-class", name=name)
        self.poll()

    def remove_a_class(self):
        name = self.random.choice(self.status["added"] or NEW_CLASSES)
        self.change(lambda model: model.remove_class(self.key, name), "choose/no-class", name=name)

    def retire_a_class(self):
        """Change each post that has an added class, and remove the class, so that an undo may need it again."""
        for name in self.status["added"][:1]:
            for post in POSTS:
                if self.answers[post] == ["label", name]:
                    self.give({post: self.answers[post]}, True, ["label", "red"])
            self.random.choice(self.machine.tabs).remove_a_class()

    def undo(self):
        done = self.change(lambda model: model.undo(self.key), "undo")
        if not done:
            return
        step, reply = done
        assert all(words in reply["words"] for words in ["Undone", *step.words]), reply["words"]
        posts = list(step.after[0]) if step.kind == "answer" else []
        assert bool(reply["post"]) == (len(posts) == 1 and self.is_open(posts[0]))
        if reply["post"]:
            assert reply["post"]["id"] == posts[0]
            self.show(reply["post"])


WEIGHTS = {
    Tab.answer_the_card: 6,
    Tab.answer_rows: 4,
    Tab.answer_a_dispute: 2,
    Tab.confirm: 1,
    Tab.write_a_note: 3,
    Tab.choose_the_positive: 1,
    Tab.choose_the_aim: 1,
    Tab.add_a_class: 1,
    Tab.remove_a_class: 1,
    Tab.retire_a_class: 1,
    Tab.undo: 16,
    Tab.poll: 4,
    Tab.reload: 1,
}


class Machine:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.model = Model(overlaps=seed % 4 != 1, classes=["red", "blue"])
        self.last_model = None
        self.kills = 0
        self.clients = {}
        self.tabs = [Tab(self, who, name) for who in TEAM for name in ("left", "right")]

    def live(self, trap, actions):
        """Start the server, and act until it kills itself in the middle of a change, or is killed between two."""
        command = ["label", "posts.csv", "--run_dir", "run", "--model.encoder", "null", "--data.classes", "red,blue"]
        command += ["--team", ",".join(TEAM), "--overlap", int(self.model.overlaps)]
        call = self.random.randint(15, 45)
        with serving(command, prepare=[start_no_learner], trap=trap, call=call) as (client, server):
            self.clients = client.teammates
            for tab in self.tabs:
                if not tab.status:
                    tab.reload()
            self.check()
            with suppress(httpx2.TransportError):
                for _ in range(actions):
                    [action] = self.random.choices(list(WEIGHTS), list(WEIGHTS.values()))
                    action(self.random.choice(self.tabs))
                    self.check()
                return
            assert eventually(lambda: has_ended(server), 10)
        self.kills += 1
        if not TRAPS[trap]:
            self.model = self.last_model

    def check(self):
        model = self.model
        for tab in self.tabs[::2]:
            who = tab.who
            for post, answer, notes, is_reconsidered, _ in tab.send("answers", ids=POSTS).json():
                assert answer == model.answer(post, who)
                assert dict(notes) == model.notes(post, who, TEAM)
                assert is_reconsidered == model.is_reconsidered(post, who)
            status = self.clients[who].get("/api/status").json()
            answers = [model.answer(post, who) for post in POSTS]
            assert status["classes"] == [[name, answers.count(["label", name])] for name in model.classes]
            assert (status["disputed"], status["skipped"]) == (answers.count(DISPUTED), answers.count(SKIP))
            assert set(status["added"]) == model.added
            assert status["positive"] == model.values["positive"]
            assert status["seeks_stories"] == (model.values["aim"] == "stories")
            history = self.clients[who].get("/api/history").json()["posts"]
            assert {post["id"] for post in history} == {post for post in POSTS if who in model.latest(post)}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("PAGE_SEEDS", "3"))))
def test_every_tab_sees_what_the_model_says(seed):
    write_rows(Path("posts.csv"), [{"id": post, "text": f"This is the post number {post}"} for post in POSTS])
    machine = Machine(seed)
    for trap in machine.random.sample(list(TRAPS), len(TRAPS)):
        machine.live(trap, ACTIONS_IN_A_LIFE)
    machine.live(None, 0)
    assert machine.kills
