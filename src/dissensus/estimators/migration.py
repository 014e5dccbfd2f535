"""Convert models that earlier releases stored to the current format."""

from functools import reduce
from typing import Any

Json = dict[str, Any]


def migrated(stored: Json) -> Json:
    """Return the contents of an older model.json in the current format."""
    steps = [_from_format_1, _from_format_2, _from_format_3]
    return reduce(lambda model, step: step(model), steps[stored["format"] - 1 :], stored)


def head_weights(stored: Json, initial: Json) -> Json:
    """Return a head's stored weights in the current format.

    Before format 3, a class head had no `correction`, and the annotator embeddings had another
    name.
    """
    renamed = {"own.weight": "annotator_embeddings.weight"}
    zeros = {name: values for name, values in initial.items() if name == "correction"}
    if "annotator_embeddings.weight" in initial:
        stored = {renamed.get(name, name): values for name, values in stored.items()}
    return zeros | stored


def _from_format_3(stored: Json) -> Json:
    """Record the attention gates, of which format 3 always had seven, shared by all labels."""
    gates, state = {"gates": 7, "own_gates": []}, stored["state"]
    if stored["model"] == "blend":
        return {**stored, "state": {**state, "neural": state["neural"] | gates}}
    return {**stored, "state": state | gates} if stored["model"] == "multitask" else stored


def _from_format_2(stored: Json) -> Json:
    """Add the task's title, and give each member of an ensemble a readout of its own."""
    task, decoder = stored["task"], stored["decoder"]
    if stored["model"] == "ensemble":
        members: list[Json] = [{}] * len(stored["state"]["widths"])
        decoder = {"readouts": members, "after_averaging": decoder["readouts"][0]}
    title = "PCL" if task["column"] == "pcl" else ""
    return {**stored, "task": {**task, "title": title}, "decoder": decoder}


def _from_format_1(stored: Json) -> Json:
    """Move the calibration from each model's own state to the decoder."""
    task, state, after_averaging = stored["task"], dict(stored["state"]), {}
    match stored["model"]:
        case "multitask":
            state, readouts = _neural_state(state), [_neural(task, state)]
        case "blend":
            lexical = {"soft_label": {"slope": [state["lexical"]["sharpness"]]}}
            readouts = [_neural(task, state["neural"]), lexical]
            after_averaging = {_split_name(task): _decisions([state["decision"]])}
            state["neural"] = _neural_state(state["neural"])
        case "tfidf":
            decisions = state["decisions"]
            calibration = _decisions(decisions) if decisions else {"slope": [state["sharpness"]]}
            readouts = [{task["name"]: calibration}]
        case "llm":
            readouts = [{task["name"]: _decisions([state["decision"]])}]
        case _:  # the scorers
            alternatives = state["rules"].values() if len(state["rules"]) > 1 else []
            readouts = [
                {task["name"]: {"threshold": [-pi for _, _, pi, _ in rules], "logistic": False}}
                for rules in (state["chosen"], *alternatives)
            ]
            state["ignores_copies"] = True
    decoder = {"readouts": readouts, "after_averaging": after_averaging}
    return {**stored, "state": state, "decoder": decoder, "fields": ["text"]}


def _neural_state(state: Json) -> Json:
    answers = state["answers"]
    head = {**state["head"], "usual_votes": answers["usual_votes"]}
    return {**state, "head": head, "calibrate": answers["calibrated"]}


def _neural(task: Json, state: Json) -> Json:
    answers, head = state["answers"], state["head"]
    temperature = {"slope": [answers["sharpness"]]}
    if not answers["calibrated"]:
        return {}
    if head["kind"] in ("binary", "multilabel"):
        return {head["name"]: _decisions(answers["decisions"])}
    if head["kind"] in ("votes", "annotators"):
        split = {_split_name(task): _decisions(answers["decisions"])}
        return {**split, "hard_label": temperature, "soft_label": temperature}
    return {task["name"]: temperature}


def _split_name(task: Json) -> str:
    return task["name"] if task["kind"] == "binary" else "disagreement"


def _decisions(decisions: list[Json]) -> Json:
    return {key: [each[key] for each in decisions] for key in ("slope", "intercept", "threshold")}
