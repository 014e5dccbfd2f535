"""Render HTML pages that open offline, and Markdown. In both, users' text stays text."""

import re
from base64 import b64encode
from html import escape
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dissensus.progress import counted
from dissensus.rendering.tables import bounds, number


def render_page(template: str, **values: Any) -> str:
    """Render one of the package's HTML templates, escaping every value."""
    return _HTML.get_template(template).render(values)


def render_markdown(template: str, **values: Any) -> str:
    """Render a Markdown template, which must pass users' text through `code` or `plain`."""
    return _MARKDOWN.get_template(template).render(values)


def framed(page: str) -> str:
    """Wrap a page in an iframe, so that its styles do not affect the notebook that shows it."""
    return f'<iframe srcdoc="{escape(page)}" width="100%" height="700"></iframe>'


def _embedded(svg: str) -> str:
    """Return a data URL that holds an SVG image."""
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"


_HTML = Environment(
    loader=PackageLoader("dissensus", ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_HTML.filters |= {
    "embedded": _embedded,
    "number": number,
    "bounds": bounds,
    "counted": counted,
    "code": lambda name: f"`{' '.join(name.replace('`', 'ˋ').split())}`",
    "plain": lambda text: re.sub(r"([\\`*_\[\]<>&|~$])", r"\\\1", " ".join(text.split())),
}
_MARKDOWN = _HTML.overlay(autoescape=False)
