"""Regenerate the marked blocks of docs/reference/ from the code: `python -m docs.generate`."""

import inspect
import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from typer.main import get_command

import dissensus
from dissensus import extend
from dissensus.cli import app
from dissensus.config.composition import compose_settings
from dissensus.config.groups import ConfigFiles
from dissensus.config.schema import HeadSettings, Settings
from dissensus.experiments.record import HeadRecord, RunRecord

REFERENCE = Path(__file__).with_name("reference")
METHODS = [
    ("Model", "predict", "save"),
    ("MultitaskModule", "from_datamodule", "to_model", "parameter_groups"),
]
BLOCK = re.compile(r"<!-- generated: (\w+) -->\n.*?<!-- end -->", re.DOTALL)


def commands() -> Iterator[str]:
    root: Any = get_command(app)
    for name, command in root.commands.items():
        options = [each for each in command.params if each.opts[0][0] == "-" and not each.hidden]
        arguments = [each for each in command.params if each.opts[0][0] != "-"]
        typed = [each.metavar or each.name.upper() + "..." * (each.nargs < 0) for each in arguments]
        yield f"## {name}\n\n{command.help.splitlines()[0]}\n"
        yield f"```text\ndissensus {' '.join([name, *typed])} [OPTIONS]\n```\n"
        described = [
            *zip(typed, arguments, strict=True),
            *((", ".join(o.opts), o) for o in options),
        ]
        rows = [
            (f"`{shown}`", each.help + _default_of(each)) for shown, each in described if each.help
        ]
        yield _table(["argument", "meaning"], rows) + "\n"


def _default(key: str, tree: Any) -> Any:
    return reduce(lambda branch, name: branch.get(name), key.split("."), tree)


def keys() -> Iterator[str]:
    defaults = compose_settings({}).model_dump(mode="json")
    rows = [
        (f"`{key}`", _shown(_default(key, defaults)), meaning)
        for key, meaning in _fields(Settings)
        if key != "heads"
    ]
    yield _table(["key", "default", "meaning"], rows)


def recipes() -> Iterator[str]:
    by_recipe = {}
    for name in sorted(ConfigFiles().options("recipe")):
        tree = compose_settings({"recipe": name}).model_dump(mode="json", exclude={"recipe"})
        by_recipe[name] = dict(_flat(tree))
    every_key = dict.fromkeys(key for own in by_recipe.values() for key in own)
    rows = [
        (f"`{key}`", *(_shown(own.get(key)) for own in by_recipe.values())) for key in every_key
    ]
    yield _table(["key", *(f"`{name}`" for name in by_recipe)], (r for r in rows if len({*r}) > 2))


def head_keys() -> Iterator[str]:
    rows = ((f"`heads.NAME.{key}`", meaning) for key, meaning in _fields(HeadSettings))
    yield _table(["key", "meaning"], rows)


def record() -> Iterator[str]:
    fields = [*_fields(RunRecord), *_fields(HeadRecord, "heads.HEAD.")]
    yield _table(["field", "holds"], ((f"`{key}`", meaning) for key, meaning in fields))


def python() -> Iterator[str]:
    for name in dissensus.__all__:
        yield from _documented(f"dissensus.{name}", getattr(dissensus, name))
    for name in extend.__all__:
        if name.startswith("register_"):
            yield from _documented(f"extend.{name}", getattr(extend, name))
    for owner, *methods in METHODS:
        for method in methods:
            yield from _documented(f"{owner}.{method}", getattr(getattr(dissensus, owner), method))


BLOCKS: dict[str, Callable[[], Iterator[str]]] = {
    make.__name__: make for make in (commands, keys, recipes, head_keys, record, python)
}


def filled(page: Path) -> str:
    """Return a page's text with every generated block brought up to date."""

    def block(found: re.Match[str]) -> str:
        text = "\n".join(BLOCKS[found[1]]()).rstrip()
        return f"<!-- generated: {found[1]} -->\n\n{text}\n\n<!-- end -->"

    return BLOCK.sub(block, page.read_text("utf-8"))


def _fields(section: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield each key with its description: the comment beside or above it, and its choices."""
    source = inspect.getsource(section)
    for name, field in section.model_fields.items():
        kind = field.annotation
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            yield from _fields(kind, f"{prefix}{name}.")
            continue
        found = re.search(rf"(?m)(?:^    # (.*)\n)?^    {name}: .*?(?:  # (.*))?$", source)
        literals = (each for each in (kind, *get_args(kind)) if get_origin(each) is Literal)
        choices = [f"`{choice}`" for literal in literals for choice in get_args(literal)]
        listed = f" (one of {', '.join(choices)})" if choices[1:] else ""
        yield prefix + name, ((found and (found[1] or found[2])) or "") + listed


def _documented(name: str, value: Any) -> Iterator[str]:
    yield f"### {name}\n"
    if inspect.isroutine(value):
        bare = [
            parameter.replace(annotation=parameter.empty)
            for parameter in inspect.signature(value).parameters.values()
            if parameter.name != "self"
        ]
        signature = re.sub(r"<class '[\w.]*?(\w+)'>", r"\1", str(inspect.Signature(bare)))
        yield f"```text\n{name}{signature}\n```\n"
    yield (inspect.getdoc(value) or "").partition(">>>")[0].strip() + "\n"


def _default_of(parameter: Any) -> str:
    if parameter.required:
        return " Required." if parameter.opts[0][0] == "-" else ""
    return f" Default: `{parameter.default}`." if parameter.default else ""


def _flat(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _shown(value: Any) -> str:
    if isinstance(value, dict | list) and len(json.dumps(value)) > 50:
        return "in `conf/`"
    return (
        value.rpartition("/")[2] if isinstance(value, str) else json.dumps(value).replace('"', "")
    )


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


if __name__ == "__main__":
    for path in REFERENCE.glob("*.md"):
        path.write_text(filled(path), "utf-8")
