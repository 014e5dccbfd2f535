"""Whatever a user's function reads is part of its digest."""

import sys
from types import ModuleType

import pytest
from pytorch_lightning import LightningModule
from pytorch_lightning.callbacks import EarlyStopping, ModelCheckpoint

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


def test_a_callbacks_arguments_count():
    def digest(patience):
        return code_digest([EarlyStopping("loss", patience=patience)])

    assert digest(1) == digest(1) != digest(2)
    assert code_digest(EarlyStopping) != code_digest(ModelCheckpoint)


def test_in_a_notebook_an_edited_class_counts_but_a_global_named_like_an_attribute_does_not():
    def digest(rate, trainer):
        names = {"__name__": "__main__", "trainer": trainer, "Base": LightningModule}
        exec(f"class Mine(Base):\n def f(self): return super().f(self.trainer, {rate})", names)
        return code_digest(names["Mine"])

    assert digest(1, "first") == digest(1, "second") != digest(2, "second")


CALLBACK = """
from pytorch_lightning.callbacks import EarlyStopping
def scaled(factor):
    return lambda value: factor * value
class Mine(EarlyStopping):
    rule = staticmethod(scaled({factor}))
    @property
    def limit(self):
        return {{"a", "b", "{limit}"}}
"""


def test_an_edit_to_a_callback_in_a_file_counts_and_a_second_import_does_not(tmp_path, monkeypatch):
    def digest(factor=2, limit="c"):
        file = tmp_path / "mine.py"
        file.write_text(CALLBACK.format(factor=factor, limit=limit))
        module = ModuleType("mine")
        module.__file__ = str(file)
        monkeypatch.setitem(sys.modules, "mine", module)
        exec(compile(file.read_text(), file, "exec"), vars(module))
        return code_digest([module.Mine("loss")])

    assert digest() == digest()
    assert len({digest(), digest(factor=3), digest(limit="d")}) == 3
