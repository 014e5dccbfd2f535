"""The column names and words that decide how a table is read. docs/reference/input.md has them."""

import re
from collections.abc import Sequence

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


def words(name: str) -> list[str]:
    """Split a name such as "startDate" or "rude_G1" into lower-case words and numbers."""
    return re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def has_word(name: str, vocabulary: str) -> bool:
    return not set(words(name)).isdisjoint(vocabulary.split())


def matches(name: str, patterns: Sequence[str]) -> bool:
    """Return whether a name matches any of the patterns, in which only `*` is special."""
    return any(re.fullmatch(".*".join(map(re.escape, x.split("*"))), name) for x in patterns)
