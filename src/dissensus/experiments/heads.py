"""Read a run's training history, and summarise how well each of its heads trained."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean, geometric_mean

import pandas as pd

from dissensus.experiments.record import HeadRecord, RunRecord
from dissensus.files import reading
from dissensus.rendering.tables import number
from dissensus.tasks.scoring.intervals import seed_margin

HISTORY_COLUMNS = ["fold", "stage", "epoch", "step", "name", "value"]
# Rules of thumb for a head's gradient norm relative to the main head's, and for their cosine.
TOO_WEAK, TOO_STRONG, OPPOSED = 0.1, 2.0, -0.2
MIN_STEPS = 10  # sampled steps; single batches vary too much for advice from fewer


def read_history(folder: Path) -> pd.DataFrame:
    """Read history.csv, if there is one, without the steps that a resumed run repeated."""
    if not (path := folder / "history.csv").is_file():
        return pd.DataFrame(columns=HISTORY_COLUMNS)
    with reading(path):
        rows = pd.read_csv(path)[HISTORY_COLUMNS]
    return rows.drop_duplicates(HISTORY_COLUMNS[:-1], keep="last", ignore_index=True)


def head_sentences(record: RunRecord, history: pd.DataFrame) -> Iterator[str]:
    """Yield a summary of each head, in the last stage that trained it."""
    for name, head in record.heads.items():
        main = record.settings["stages"][head.stage - 1]["main"]
        rows = history[history["stage"] == head.stage].set_index(["fold", "step"])
        logged = (f"gradient/{name}/norm", f"gradient/{main}/norm", f"gradient/{name}/cosine")
        norms, main_norms, cosines = (rows.loc[rows["name"] == each, "value"] for each in logged)
        ratios = [ratio for ratio in norms / main_norms if 0 < ratio < math.inf]
        advice = advice_on_weight(name, ratios, cosines.dropna().tolist())
        yield f"{name} {learning_verdict(head, is_main=name == main)} {advice}".rstrip()


def learning_verdict(head: HeadRecord, is_main: bool = False) -> str:
    """Say whether a head beats a constant prediction, and shuffles of its own predictions."""
    if head.value is None:
        return "cannot be judged, since validation has too few labels for it."
    if head.trivial is None:  # a self-supervised head has no constant to compare with
        return f"has a {head.metric} of {number(head.value)} on validation."
    sign, scores = 1 if head.higher_is_better else -1, f"{head.metric} {number(head.value)}"
    scores += f" on validation, against {number(head.trivial)} for a constant"
    if head.evaluation is not None:
        scores += f"; {number(head.evaluation)} on evaluation"
    if sign * head.value <= sign * head.trivial:
        advice = " Train for longer, or on more items." if is_main else ""
        return f"does no better than guessing ({scores}).{advice}"
    if head.shuffled is not None and sign * head.value <= sign * head.shuffled:
        best = f"The best shuffle of its own predictions scores {number(head.shuffled)}"
        return f"may only be guessing ({scores}). {best} on validation."
    return f"learns ({scores})."


def advice_on_weight(name: str, ratios: Sequence[float], cosines: Sequence[float]) -> str:
    """Advise a change of λ, if a whole 95% interval over the sampled steps is past a limit.

    `ratios` has the head's gradient norm over the main head's, and `cosines` their cosine.
    """
    if min(len(ratios), len(cosines)) < MIN_STEPS:
        return ""
    ratio, factor = geometric_mean(ratios), math.exp(seed_margin([[*map(math.log, ratios)]]))
    if ratio * factor < TOO_WEAK or ratio / factor > TOO_STRONG:
        change = f"try a {'higher' if ratio < 1 else 'lower'} heads.{name}.weight"
        return f"Its gradient norm is {ratio:.2g} times the main head's: {change}."
    if fmean(cosines) + seed_margin([cosines]) < OPPOSED:
        return f"Its gradient opposes the main head's: try a lower heads.{name}.weight."
    return ""
