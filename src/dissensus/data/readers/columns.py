"""Finding the column that plays a role, by its usual names or by the one that the user gives."""

import re
from collections.abc import Sequence

from dissensus.errors import DissensusError

USUAL = {  # the likeliest first
    "id": "item_id text_id comment_id post_id tweet_id doc_id document_id example_id instance_id "
    "sample_id sentence_id task_id unit_id id item task uid idx",
    "text": "text sentence comment_text content tweet post message body utterance paragraph "
    "document review comment",
    "annotator": "annotator annotator_id worker worker_id rater rater_id coder coder_id labeler "
    "labeller judge annotator_name completed_by annotators annotator_ids reviewer user user_id",
    "label": "label vote annotation answer rating judgement judgment choice labels votes "
    "annotations response class category sentiment",
    "split": "split partition subset",
}


def plain(name: str) -> str:
    """A name without its case and punctuation, so that "Worker ID" equals "worker_id"."""
    return re.sub(r"[\W_]", "", name.casefold())


def named(name: str, columns: Sequence[str]) -> str | None:
    if name in columns:
        return name
    return next((column for column in columns if plain(column) == plain(name)), None)


def find(role: str, given: str | None, columns: Sequence[str], path: object) -> str | None:
    """None if the file has no usual column for the role. A `given` name must exist."""
    if given is None:
        return next(filter(None, (named(name, columns) for name in USUAL[role].split())), None)
    if found := named(given, columns):
        return found
    raise missing(role, columns, path, given)


def missing(
    role: str, columns: Sequence[str], path: object, given: str | None = None
) -> DissensusError:
    wide = ", or a column for each annotator with data.columns.votes=[A,B]" * (role == "label")
    return DissensusError(
        f'{path} has no column "{given or role}". Its columns are: {listed(columns)}.\n'
        f"Name the right one with data.columns.{role}=NAME{wide}."
    )


def listed(names: Sequence[str], most: int = 40) -> str:
    return ", ".join(name[:60] for name in names[:most]) + ", …" * (len(names) > most)


def one_question(questions: Sequence[str], given: str | None, path: object) -> str | None:
    """The question to read, where an export may hold the answers to several."""
    if given is None and len(questions) <= 1:
        return questions[0] if questions else None
    if given is not None and (found := named(given, questions)):
        return found
    problem = "holds several questions" if given is None else f'has no question "{given}". It has'
    raise DissensusError(
        f"{path} {problem}: {listed(questions) or 'none'}. Pick one with data.question=NAME."
    )
