"""Render HTML pages that open offline, and in which users' text stays text."""

from base64 import b64encode
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dissensus.files import write_text


def render_page(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def framed(page: str) -> str:
    """Wrap a page in an iframe, so that its styles do not affect the notebook that shows it."""
    return f'<iframe srcdoc="{escape(page)}" width="100%" height="700"></iframe>'


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("dissensus", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["embedded"] = _embedded
    return environment


def write_page(path: Path, template: str, **values: Any) -> None:
    write_text(path, render_page(template, **values))


def _embedded(chart: Any) -> str:
    """Return a data URL for a chart, or for SVG text."""
    svg = getattr(chart, "svg", chart) or ""
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
