"""Made-up votes, in the files of LeWiDi 2025."""

import json

import numpy as np

from dissensus.data.corpora.lewidi_sets import SETS

from support.made_up import filler

WORDS = ("thanks", "maybe", "wrong")  # from the lowest vote to the highest
TRAITS = """{
	"Ann1":{
		"Gender":"Male",
	},
	"Ann2":{
		"Gender":"Female",
	},
	"Ann3":{
		"Gender":"Female",
	}
}"""


def entry(lewidi, fields, votes):
    return {
        "annotation task": lewidi.task,
        "text": dict(zip(lewidi.fields, fields, strict=True)),
        "annotators": ",".join(name for name, vote in votes.items() for _ in vote.split(",")),
        "annotations": votes,
        "other_info": {"explanations": ["It gives the vote away."]},
    }


def write_set(folder, name, sizes=(("train", 45), ("dev", 15), ("test", 12))):
    """The second field's word sets the vote. Ann1 goes a level higher, or ticks one more."""
    lewidi, random = SETS[name], np.random.default_rng(0)
    labels, home = lewidi.labels, folder / lewidi.name
    home.mkdir(parents=True)
    for part, size in sizes:
        entries = {}
        for number in range(size):
            level = (number % 3) * (len(labels) - 1) // 2
            higher = labels[min(level + 1, len(labels) - 1)]
            if lewidi.scale == "multilabel":
                higher = ",".join(sorted({labels[level], higher}))
            votes = {"Ann3": labels[level], "Ann1": higher, "Ann2": labels[level]}
            fields = filler(random), f"{WORDS[number % 3]} {filler(random, 1)}"
            entries[str(number + 100)] = entry(lewidi, fields, votes)
        (home / f"{lewidi.name}_{part}.json").write_text(json.dumps(entries, indent=4))
    (home / f"{lewidi.name}_annotators_meta.json").write_text(TRAITS)
    return home
