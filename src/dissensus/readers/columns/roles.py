"""Find the column that plays a role, by its usual names or by the name that the user gives.

docs/reference/input.md lists the usual names.
"""

import re
import shlex
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

from dissensus.errors import DissensusError, UnmatchedKey
from dissensus.readers.tables import listed

LABELS = "label vote annotation answer rating judgement judgment choice annotatorlabel"
PEOPLE = "annotator ann rater worker coder judge labeler labeller turker"
AUTHORS = "user user_id reviewer"  # the text's author, unless several of them judge one item
USUAL = {  # for each role, the likeliest name first
    "id": "item_id text_id comment_id post_id tweet_id doc_id document_id example_id instance_id "
    "sample_id sentence_id task_id unit_id id item task uid idx",
    "text": "text sentence comment_text content tweet post message body utterance paragraph "
    "document review comment",
    "annotator": "annotator annotator_id worker worker_id rater rater_id coder coder_id labeler "
    "labeller judge annotator_name completed_by annotators annotator_ids reviewer user user_id",
    "label": f"{LABELS} labels votes annotations response class category sentiment annotatorlabels",
    "split": "split partition subset",
    "question": "question task aspect criterion dimension",
    "seconds": "seconds lead_time work_time_in_seconds time_spent time_taken",
    "start": "start start_offset begin",
    "end": "end end_offset finish stop",
    "span label": "span_label span_type label labels annotation name category type tag entity "
    "class",
    "quote": "span_text quote text span",
}
# A column with one of these words in its name aggregates the votes.
AGGREGATES = (
    "gold majority final consensus truth adjudicated agreement disagreement total sum mean average "
    "avg median mode"
)
# A column with one of these words in its name describes the act of voting.
VOTE_METADATA = (
    "time timestamp date created updated submitted started seconds duration confidence note notes"
)
REMARKS = re.compile(r"comment|note|reason|rationale|explanation|feedback", re.IGNORECASE)
# A field with one of these in its name may give a vote away, so new tasks do not show it.
JUDGEMENTS = re.compile(
    "gold|truth|major|consensus|agree|label|vote|rating|score|predict|confiden|rationale|reason"
    "|annotator|worker|rater|mail|verdict|judg",
    re.IGNORECASE,
)
# Classes that occur together, so that their columns agree as people do. It only orders a question.
CLASSES = re.compile(
    "toxic|obscene|insult|threat|hate|offens|abus|sexis|racis|anger|fear|joy|sadness|fluen|coheren"
    "|relevan|helpful|valence|arousal|quality|clarity|correct|consisten|adequa"
)
RETURNED_ID = "dissensus_id"  # our id for an item that was sent out for more votes
SENT_WITH_A_TASK = ("id", "priority", "voted_by")  # fields that earlier releases added to a task
ANY_QUESTION = "*"  # as data.question, it reads each file's only question, whatever its name


def words(name: str) -> list[str]:
    """Split a name such as "startDate" or "rude_G1" into lower-case words and numbers."""
    return re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def has_word(name: str, vocabulary: str) -> bool:
    return not set(words(name)).isdisjoint(vocabulary.split())


def matches(name: str, patterns: Sequence[str]) -> bool:
    """Return whether a name matches any of the patterns, in which only `*` is special."""
    return any(re.fullmatch(".*".join(map(re.escape, x.split("*"))), name) for x in patterns)


class NoVotesError(DissensusError):
    """Raised if a table has no column of votes. It may still give other files their texts."""


@lru_cache(maxsize=4096)
def plain(name: str) -> str:
    """Remove case and punctuation from a name, so that "Worker ID" equals "worker_id"."""
    composed = unicodedata.normalize("NFC", name.casefold())
    return "".join(sign for sign in composed if unicodedata.category(sign)[0] in "LMNS")


def named(name: str, columns: Sequence[str]) -> str | None:
    """Find a column by its name, ignoring case and punctuation."""
    if name in columns:
        return name
    wanted = plain(name)
    return next((column for column in columns if plain(column) == wanted), None)


def first_named(names: Sequence[str], columns: Sequence[str]) -> str | None:
    """Find the column that has the earliest of several names."""
    by_plain_name = {plain(column): column for column in reversed(columns)}
    found = (name if name in columns else by_plain_name.get(plain(name)) for name in names)
    return next(filter(None, found), None)


def is_unnamed(column: str) -> bool:
    """Return whether a column had no name in the file, like an index saved by pandas."""
    return bool(re.fullmatch(r"column \d+|Unnamed: [\d.]+", column))


def usual(role: str, columns: Sequence[str]) -> str | None:
    """Find the column that has a usual name for a role."""
    return first_named(USUAL[role].split(), columns)


def all_required(
    role: str, given: str | Sequence[str] | None, columns: Sequence[str], source: object
) -> list[str]:
    """Return the columns that a key names, or raise an error for the first that is missing."""
    found: list[str] = []
    for name in as_list(given):
        if not (matching := matching_columns(name, columns)):
            message = (
                f'{source} has no column "{name}". Its columns are: {listed(columns)}.\n'
                f"Name the right one with data.columns.{role}=NAME."
            )
            if role in ("label", "votes", "counts", "choices"):
                raise NoVotesError(message)
            raise UnmatchedKey(message, f"columns.{role}")
        found += matching
    return list(dict.fromkeys(found))


def matching_columns(name: str, columns: Sequence[str]) -> list[str]:
    """Find columns by name, by position as in #3, or as a range FIRST..LAST."""
    if name in columns:
        return [name]
    by_place = {f"#{place}": x for place, x in enumerate(columns, start=1)} if "#" in name else {}
    ends = [by_place.get(end) or named(end, columns) for end in name.split("..", 1)]
    if not all(ends):
        return as_list(named(name, columns))
    return list(columns[columns.index(ends[0]) : columns.index(ends[-1]) + 1])


def as_list(given: str | Sequence[str] | None) -> list[str]:
    return [given] if given and isinstance(given, str) else list(given or ())


def key(name: str, value: str | Sequence[str]) -> str:
    """Return data.KEY=VALUE, quoted so that it can be pasted into a shell."""
    if not isinstance(value, str):
        parts = (f'"{part}"' if re.search(r"[,\[\]]", part) else part for part in value)
        value = f"[{','.join(parts)}]"
    return shlex.quote(f"data.{name}={value}")


def named_question(given: str, questions: Sequence[str]) -> str | None:
    """Find a question by its name, or by "tone" for MTurk's "tone.label"."""
    parts = [name for name in questions if named(given, [name.partition(".")[0]])]
    return named(given, questions) or (parts[0] if len(parts) == 1 else None)


def one_question(
    questions: Sequence[str], given: str | None, source: object, advice: str = ""
) -> str | None:
    """Return the question to read, or ask the user to pick one of several."""
    if given is None and len(questions) <= 1:
        return questions[0] if questions else None
    if given is not None and (question := named_question(given, questions)):
        return question
    if not questions:
        message = f'{source} has no question "{given}". Leave data.question out.'
        raise UnmatchedKey(message, "question")
    problem = "holds several questions" if given is None else f'has no question "{given}". It has'
    keys = " or ".join(key("question", name) for name in questions[:4])
    asking = f"{source} {problem}: {listed(questions)}. Pick one, as with {keys}"
    raise DissensusError(f"{asking}\n{advice}" if advice else asking)
