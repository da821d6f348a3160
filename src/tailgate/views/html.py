"""The HTML view: one page that needs no network and runs no script."""

import base64
import functools
import itertools
from collections.abc import Sequence

import jinja2
from markupsafe import Markup

from tailgate.views.document import Block, Document, Figure
from tailgate.views.gauges import gauge, scale
from tailgate.views.printable import printable
from tailgate.views.wording import label, split_code


def to_html(document: Document) -> str:
    """The document as a whole page."""
    return _templates().get_template("page.html").render(document=document)


def to_html_fragment(document: Document) -> str:
    """The document as an element for another page, such as a notebook, whose style it leaves alone."""
    return _templates().get_template("fragment.html").render(document=document)


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("tailgate.views"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(label=label, runs=_runs, gauge=gauge, scale=scale, image=_image, prose=_prose)
    return templates


def _runs(blocks: Sequence[Block]) -> list[tuple[str, list[Block]]]:
    """Neighbouring blocks of one kind, with the kind's name."""
    return [(kind.__name__, list(run)) for kind, run in itertools.groupby(blocks, key=type)]


def _prose(text: str) -> Markup:
    pieces = enumerate(split_code(printable(text)))
    return Markup().join(Markup("<code>%s</code>") % text if at % 2 else text for at, text in pieces)


def _image(figure: Figure) -> Markup:
    """A plot as an image's address. Inline SVG would share its ids and styles with the page."""
    from tailgate.views.plots import plot

    return Markup("data:image/svg+xml;base64," + base64.b64encode(plot(figure.subject)).decode())
