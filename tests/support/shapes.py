"""Random annotations, written in every shape, under random names and beside distracting columns."""

import csv
import json
import shlex
from collections import Counter
from random import Random

import dissensus
from dissensus.cli.parameters import keywords
from dissensus.errors import Question

SCALES = (["ok", "rude"], ["ok", "rude", "spam"], [0, 1], [1, 2, 3, 4, 5])
WORDS = ["parcel", "tram", "soup", "kettle", "hall", "late", "lovely", "broken", "early", "menace"]


def counts(source, *keys):
    summary = dissensus.inspect(source, **keywords(list(keys)))
    return [summary[name] for name in ("items", "annotators", "votes", "disagreements")]


def readings(source, *keys, most=None):
    """The counts; or, if there is a question, those that each of its lines gives when pasted."""
    try:
        return [counts(source, *keys)]
    except Question as question:
        lines = str(question).splitlines()[1 : 1 + len(question.readings)][:most]
        typed = [shlex.split(line.rpartition(": ")[2]) for line in lines]
        return [counts(source, *keys, *pasted) for pasted in typed]


class Corpus:
    def __init__(self, seed):
        random = self.random = Random(seed)
        self.names = {}
        self.labels = random.choice(SCALES)
        self.people = [self.name(f"person {n}") for n in range(random.randint(3, 7))]
        self.seats = random.randint(3, len(self.people))
        self.items = []
        for number in range(random.choice([8, 25, 60])):
            truth = random.choice(self.labels)
            votes = {
                who: truth if random.random() < 0.75 else random.choice(self.labels)
                for who in random.sample(self.people, self.seats)
            }
            self.items.append((f"The {self.sentence()} {number}.", votes))
        self.distractors = {
            kind for kind in ("majority", "category", "confidence", "rationale", "second", "id")
            if random.random() < 0.4
        }  # fmt: skip

    def name(self, role):
        letters = (self.random.choice(x) for x in ("bfgkpz", "aeiou") * 3)
        return self.names.setdefault(role, "".join(letters))

    def sentence(self):
        return " ".join(self.random.sample(WORDS, 5))

    def expected(self, named=True):
        people = {who for _, votes in self.items for who in votes}
        split = sum(len(set(votes.values())) > 1 for _, votes in self.items)
        return [len(self.items), len(people) * named, len(self.items) * self.seats, split]

    def of_item(self, number):
        text, votes = self.items[number]
        cells = {
            "id": f"n{number}",
            "majority": Counter(votes.values()).most_common(1)[0][0],
            "category": ("travel", "food", "home")[len(text) % 3],
        }
        return {self.name("text"): text} | self._distracting(cells)

    def of_vote(self):
        cells = {
            "confidence": self.random.choice([0.25, 0.5, 0.75, 1.0]),
            "rationale": f"Because of the {self.sentence()}.",
            "second": self.random.choice(["clear", "vague"]),
        }
        return self._distracting(cells)

    def _distracting(self, cells):
        return {self.name(kind): cell for kind, cell in cells.items() if kind in self.distractors}

    def rows(self, of_votes):
        """A row for each item."""
        return [
            self.of_item(number) | of_votes(votes) | self.of_vote()
            for number, (_, votes) in enumerate(self.items)
        ]

    def long(self, of_label):
        return [
            self.of_item(number) | {self.name("who"): who} | of_label(label) | self.of_vote()
            for number, (_, votes) in enumerate(self.items)
            for who, label in votes.items()
        ]

    def objects(self, votes):
        fields = ({self.name("who"): who, self.name("label"): x} for who, x in votes.items())
        return {self.name("votes"): [vote | self.of_vote() for vote in fields]}

    def seated(self, votes):
        cells = {}
        for seat, (who, label) in enumerate(votes.items(), start=1):
            cells |= {f"{self.name('who')}_{seat}": who, f"{self.name('label')}_{seat}": label}
        return cells

    def nested(self):
        items = self.rows(self.objects)
        return [
            {self.name("record"): f"r{start}", self.name("items"): items[start : start + 3]}
            for start in range(0, len(items), 3)
        ]

    def by_annotator(self):
        return {
            who: {text: votes[who] for text, votes in self.items if who in votes}
            for who in self.people
        }


def _lists(c, votes):
    return {c.name("label"): list(votes.values()), c.name("who"): list(votes)}


def _counts(c, votes):
    return {c.name(f"class {x}"): list(votes.values()).count(x) for x in c.labels}


def _counts_and_total(c, votes):
    return {c.name("total"): len(votes), **_counts(c, votes)}


def _wrapped(c):
    """One object, with metadata beside its list of items."""
    people = [{"name": who, "age": 30} for who in c.people]
    items = c.rows(lambda votes: {c.name("label"): votes})
    return {"labels": c.labels, "annotators": people, c.name("items"): items}


def _boxes(c, label):
    return {c.name(f"class {x}"): int(x == label) for x in c.labels}


# Each shape's rows, and whether it names the annotators.
SHAPES = {
    "long": (lambda c: c.long(lambda label: {c.name("label"): label}), True),
    "ticks": (lambda c: c.long(lambda label: _boxes(c, label)), True),
    "wide": (lambda c: c.rows(lambda votes: {who: votes.get(who) for who in c.people}), True),
    "seats": (lambda c: c.rows(c.seated), True),
    "counts": (lambda c: c.rows(lambda votes: _counts(c, votes)), False),
    "map_of_counts": (lambda c: c.rows(lambda votes: {c.name("label"): _counts(c, votes)}), False),
    "lists": (lambda c: c.rows(lambda votes: _lists(c, votes)), True),
    "in_one_cell": (
        lambda c: c.rows(lambda votes: {c.name("label"): ", ".join(map(str, votes.values()))}),
        False,
    ),
    "map": (lambda c: c.rows(lambda votes: {c.name("label"): votes}), True),
    "objects": (lambda c: c.rows(c.objects), True),
    "nested": (Corpus.nested, True),
    "form": (lambda c: [{c.name("who"): who} | x for who, x in c.by_annotator().items()], True),
    "keyed": (Corpus.by_annotator, True),
    "counts_and_total": (lambda c: c.rows(lambda votes: _counts_and_total(c, votes)), False),
    "wrapped": (_wrapped, True),
    "no_header": (lambda c: c.long(lambda label: {c.name("label"): label}), True),
}


def written(corpus, shape, folder):
    """The file, and the counts that are right for it."""
    make, named = SHAPES[shape]
    rows = make(corpus)
    if isinstance(rows, dict) or (shape != "no_header" and corpus.random.random() < 0.5):
        path = folder / f"{shape}.json"
        path.write_text(json.dumps(rows, indent=1))
        return path, corpus.expected(named)
    path = folder / f"{shape}.csv"
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list({name: 0 for row in rows for name in row}))
        if shape != "no_header":
            writer.writeheader()
        writer.writerows(rows)
    return path, corpus.expected(named)
