"""Writing pages that open offline, and in which users' text stays text."""

from base64 import b64encode
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from dissensus.files import write_text


def render_page(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("dissensus.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["embedded"] = _embedded
    return environment.get_template(template).render(values)


def write_page(path: Path, template: str, **values: Any) -> None:
    write_text(path, render_page(template, **values))


def _embedded(chart: Any) -> str:
    """From a chart, or from its SVG."""
    svg = getattr(chart, "svg", chart) or ""
    return f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
