"""Reading model.json of format 1, in which each model kept its calibration in its own state."""

from typing import Any

from dissensus.models.constituents.rules import Rule, calibration_of

Json = dict[str, Any]


def from_format_1(stored: Json) -> Json:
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
                {task["name"]: vars(calibration_of([Rule(*rule) for rule in rules]))}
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
