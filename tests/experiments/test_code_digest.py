"""Whatever a user's function reads is part of its digest."""

import pytest

from dissensus.experiments.code_digest import code_digest

SCOPES = [
    "from types import SimpleNamespace; x = SimpleNamespace(gamma=VALUE)",
    "from argparse import Namespace; x = Namespace(gamma=VALUE)",
    "from dataclasses import dataclass\n@dataclass(slots=True)\nclass C: gamma: int\nx = C(VALUE)",
    "from functools import cached_property\nclass x:\n @cached_property\n def a(s): return VALUE",
    "class x: model_name = 'VALUE'",
    "import re; x = re.compile('VALUE')",
    "from pathlib import Path; x = Path('VALUE')",
    "import math; x = [0, math.sqrt, math.log][VALUE]",
    "import numpy; x = numpy.full(3, VALUE)",
    "from functools import partial; x = partial(pow, VALUE)",
]


@pytest.mark.parametrize("scope", SCOPES)
def test_a_change_to_a_value_that_it_reads_changes_it(scope):
    def digest(value):
        names = {"__name__": "__main__"}
        exec(scope.replace("VALUE", str(value)) + "\ndef loss(): return x", names)
        return code_digest(names["loss"])

    assert digest(1) == digest(1) != digest(2)
