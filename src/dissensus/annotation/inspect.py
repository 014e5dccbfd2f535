"""`dissensus.inspect`, which summarises votes before any training."""

from typing import Any

from dissensus.annotation.inspection import describe
from dissensus.boundary import public
from dissensus.config.composition import data_settings
from dissensus.readers.load import read_annotations


def inspect(votes: Any, **settings: Any) -> dict[str, Any]:
    """Summarise a DataFrame, a Dataset or files of votes, as `inspect --json` prints it.

    `votes` may be a path, a folder or a list of paths.

    Keywords are the `data` keys of the configuration, such as `data={"question": "tone"}`.

    >>> import dissensus, pandas as pd
    >>> votes = pd.DataFrame(
    ...     {"text": ["Well, actually."] * 2, "annotator": ["ann", "bo"], "label": ["rude", "fine"]}
    ... )
    >>> summary = dissensus.inspect(votes)
    >>> summary["items"], summary["votes"], summary["disagreements"]
    (1, 2, 1)
    """
    with public():
        data = data_settings(settings)
        if data.name == "toxic_spans":  # its tables need their own reader
            from dissensus.data.corpora import toxic_spans

            folders = [str(x) for x in (votes if isinstance(votes, list) else [votes]) if x]
            path = folders if folders[1:] else next(iter(folders), data.path)
            return describe(toxic_spans.read_annotations(data.model_copy(update={"path": path})))
        return describe(read_annotations(votes, data))
