"""What people should see on the labelling page, worked out from the manual and with none of the server's code."""

from dataclasses import dataclass, field

DISPUTED = ["disputed"]
SKIP = ["skip"]


class RefusedError(Exception):
    """The server should not make this change."""


def refuse_unless(condition):
    if not condition:
        raise RefusedError


@dataclass(eq=False)
class Opinion:
    who: str
    answer: list
    is_blind: bool
    is_sought: bool


@dataclass
class Step:
    """A change that a tab can undo, and the words that its undo should say."""

    kind: str
    words: list
    subject: object
    before: object = None
    after: object = None


@dataclass
class Model:
    """A run whose asked posts all go to a second person, or none does."""

    overlaps: bool
    classes: list
    added: set = field(default_factory=set)
    opinions: dict = field(default_factory=dict)
    values: dict = field(default_factory=lambda: {"positive": None, "aim": "model"})
    steps: dict = field(default_factory=dict)

    def latest(self, post):
        return {opinion.who: opinion for opinion in self.opinions.get(post, [])}

    def standing(self, post):
        """An answer given in sight of the others replaces them. Blind ones stand side by side."""
        side_by_side = []
        for opinion in self.opinions.get(post, []):
            if not opinion.is_blind:
                side_by_side.clear()
            side_by_side.append(opinion.answer)
        labels = {answer[1] for answer in side_by_side if answer != SKIP}
        if len(labels) > 1:
            return DISPUTED
        if labels:
            return ["label", *labels]
        if side_by_side:
            return SKIP
        return []

    def is_hidden(self, post, who):
        latest = self.latest(post)
        if not self.overlaps or who in latest or len(latest) != 1:
            return False
        [first] = latest.values()
        return first.answer != SKIP and not first.is_sought

    def answer(self, post, who):
        if self.is_hidden(post, who):
            return []
        return self.standing(post)

    def note(self, post, who):
        return self.values.get((post, who), "")

    def notes(self, post, who, team):
        authors = [who] if self.is_hidden(post, who) else team
        return {author: self.note(post, author) for author in authors if self.note(post, author)}

    def is_reconsidered(self, post, who):
        labels = [opinion for opinion in self.opinions.get(post, []) if opinion.answer != SKIP]
        return len(labels) > 1 and not self.is_hidden(post, who)

    def give(self, tab, seen, answer, is_sought):
        who = tab[0]
        stack = self.steps.setdefault(tab, [])
        request = (seen, answer, is_sought)
        is_same_again = stack and stack[-1].after == request and self._undoable(stack[-1]) == stack[-1].subject
        if is_same_again and all(self.answer(post, who) == answer for post in seen):
            return
        new = {}
        for post, shown in seen.items():
            earlier = self.opinions.get(post)
            is_blind = bool(earlier) and not shown and who not in self.latest(post)
            refuse_unless(is_blind or self.answer(post, who) in (shown, answer))
            if is_blind or answer != SKIP or shown != DISPUTED:
                refuse_unless(answer == SKIP or answer[1] in self.classes)
                new[post] = Opinion(who, answer, is_blind, earlier[0].is_sought if earlier else is_sought)
        for post, opinion in new.items():
            self.opinions.setdefault(post, []).append(opinion)
        posts = f"{len(seen)} posts" if len(seen) > 1 else f"number {next(iter(seen))}"
        stack.append(Step("answer", [answer[-1], posts], new, after=request))

    def set_value(self, tab, key, seen, value, words):
        before = self.values.get(key, "")
        refuse_unless(before in (seen, value))
        refuse_unless(key != "positive" or value in self.classes)
        self._set(key, value)
        self.steps.setdefault(tab, []).append(Step("value", words, key, before, value))

    def add_class(self, tab, name):
        self._add(name, len(self.classes))
        self.steps.setdefault(tab, []).append(Step("added", [f"adding the class {name}"], name))

    def remove_class(self, tab, name):
        place = self._remove(name)
        self.steps.setdefault(tab, []).append(Step("removed", [f"removing the class {name}"], name, place))

    def undo(self, tab):
        """Return the step that was undone. One that cannot be undone is passed over from then on."""
        refuse_unless(self.steps.get(tab))
        step = self.steps[tab].pop()
        if step.kind == "added":
            self._remove(step.subject)
        elif step.kind == "removed":
            self._add(step.subject, step.before)
        elif step.kind == "value":
            refuse_unless(self.values[step.subject] == step.after)
            self._set(step.subject, step.before)
        else:
            undoable = self._undoable(step)
            refuse_unless(undoable or not step.subject)
            for post, opinion in undoable.items():
                self.opinions[post].remove(opinion)
        for name in sorted(self._needed_classes() - set(self.classes)):
            self._add(name, len(self.classes))
        return step

    def _undoable(self, step):
        opinions = {}
        for post, opinion in step.subject.items():
            later = self.opinions[post][self.opinions[post].index(opinion) + 1 :]
            if all(other.is_blind for other in later):
                opinions[post] = opinion
        return opinions

    def _set(self, key, value):
        refuse_unless((key, value) != ("aim", "stories") or self.values["positive"])
        self.values[key] = value

    def _needed_classes(self):
        answers = [opinion.answer for post in self.opinions for opinion in self.latest(post).values()]
        return {answer[1] for answer in answers if answer != SKIP} | {self.values["positive"]} - {None}

    def _add(self, name, place):
        refuse_unless(name not in self.classes)
        self.classes.insert(place, name)
        self.added.add(name)

    def _remove(self, name):
        refuse_unless(name in self.added and name not in self._needed_classes())
        place = self.classes.index(name)
        self.classes.remove(name)
        self.added.remove(name)
        return place
