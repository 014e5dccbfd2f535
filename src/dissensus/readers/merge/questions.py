"""Keeping apart the answers of files that ask different questions."""

from dissensus.errors import Question
from dissensus.progress import counted
from dissensus.readers.columns.roles import ANY_QUESTION, key, named_question, plain
from dissensus.readers.merge.long_table import LongTable
from dissensus.readers.tables import listed
from dissensus.readers.votes.vote_file import OTHER_QUESTION


def keep_one_question(table: LongTable, wanted: str | None) -> None:
    """Leave out the files that answer another question than `wanted`, or ask which is wanted.

    The tasks that we sent out are exempt, since their project may call the question anything.
    """
    asked = {
        file: file.question.name
        for file in table.files
        if file.question.name and any(vote.row not in file.returned_rows for vote in file.votes)
    }
    names = list({plain(name.partition(".")[0]): name for name in asked.values()}.values())
    if len(names) < 2 or wanted == ANY_QUESTION:
        return
    votes = table.votes.assign(question=table.votes["file"].map(asked))
    if wanted:
        others = [name for name in asked.values() if not named_question(wanted, [name])]
        table.leave_out(votes[votes["question"].isin(others)], OTHER_QUESTION)
        return
    answers = votes.dropna(subset="question").drop_duplicates(["item", "annotator", "question"])
    one_person_answers_both = answers.duplicated(["item", "annotator"]).any()
    share_labels = answers.drop_duplicates(["label", "question"]).duplicated("label").any()
    sizes = votes["question"].value_counts()
    lines = [(f"Read only {x}. {counted(sizes.get(x, 0), 'votes')}", x) for x in names[:4]]
    place = 0 if share_labels and not one_person_answers_both else len(lines)
    lines.insert(place, ("They are one question under several names", ANY_QUESTION))
    raise Question(
        f"The files ask different questions: {listed(names)}.",
        {words: [key("question", name)] for words, name in lines},
    )
