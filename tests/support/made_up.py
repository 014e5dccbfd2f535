"""Small tables of votes whose truth is known."""

import numpy as np
import pandas as pd

FILLER = "that the this you it is was for with have not but can your what one".split()  # noqa: SIM905


def filler(random, words=5):
    return " ".join(random.choice(FILLER, words))


def votes_table(chances, sizes=(3,), items=300, seed=0):
    """Each text holds one word of `chances`, which gives the chance that a vote says "rude".

    An item is the same whatever `items` is, so a larger table is a later week's export.
    """
    rows = []
    for number in range(items):
        random = np.random.default_rng([seed, number])
        word = random.choice(list(chances))
        text = f"{filler(random, 3)} {word} {filler(random, 3)}"
        for annotator in range(random.choice(sizes)):
            label = "rude" if random.random() < chances[word] else "fine"
            rows.append((f"item{number}", text, f"person{annotator}", label))
    return pd.DataFrame(rows, columns=["id", "text", "annotator", "label"])


PLANTED = {"thanks": 0.0, "maybe": 0.5, "wrong": 1.0}
