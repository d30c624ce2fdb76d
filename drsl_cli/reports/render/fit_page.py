"""The page of a fit, as HTML with its charts inside."""

from collections.abc import Iterator, Sequence
from html import escape

import numpy as np

from drsl_cli.reports.render.page import Part, document, parts_of
from drsl_cli.reports.sections.fit import Comparison, FitPage, Listing
from drsl_cli.reports.tables import Picture, Table

_WIDTH, _HEIGHT = 300, 100
_LEGEND = (
    '<p class="notes"><span class="key data"></span> the data '
    '<span class="key model"></span> the model\'s samples. '
    "The two outer bars of a histogram also hold what lies beyond them. The model describes "
    "all rows, so it can rightly differ from a column that is missing for some kinds of row.</p>"
)


def render(page: FitPage, tables: Sequence[Table], pictures: Sequence[Picture]) -> str:
    notes = ["<ul>", *(f"<li>{_text(note)}</li>" for note in page.notes), "</ul>"]
    parts: list[Part] = [("What was read", [*notes, *_listing(page.left_out)])]
    if page.comparisons:
        cards = [line for comparison in page.comparisons for line in _card(comparison)]
        parts.append(("Each column beside the model", [_LEGEND, '<div class="cards">', *cards, "</div>"]))
    if page.unusual:
        parts.append(("The most unusual training rows", _listing(page.unusual)))
    return document(
        f"The fit of {page.file}", [*parts, *parts_of((), pictures), *parts_of(tables, ())], page.summary
    )


def _text(text: str) -> str:
    """Isolated, so that a right-to-left name cannot turn its neighbours around."""
    return f"<bdi>{escape(text)}</bdi>"


def _listing(listing: Listing) -> Iterator[str]:
    if listing.rows:
        yield '<div class="scrolls"><table class="listing"><thead><tr>'
        yield "".join(f'<th scope="col">{escape(name)}</th>' for name in listing.header)
        yield "</tr></thead><tbody>"
        yield from (f"<tr>{''.join(f'<td>{_text(cell)}</td>' for cell in row)}</tr>" for row in listing.rows)
        yield "</tbody></table></div>"
    yield f'<p class="notes">{escape(listing.note)}</p>'


def _card(comparison: Comparison) -> Iterator[str]:
    yield f'<section><h3>{_text(comparison.field.name)}</h3><p class="notes">{escape(comparison.caption)}</p>'
    top = max(comparison.data.max(), comparison.model.max())
    yield from (_bars if comparison.field.has_states else _histogram)(comparison, top)
    yield "</section>"


def _bars(comparison: Comparison, top: float) -> Iterator[str]:
    yield '<div class="states">'
    for state, data, model in zip(comparison.ticks, comparison.data, comparison.model, strict=True):
        yield f'{_text(state)}<div title="data {data:.1%}, model {model:.1%}">'
        yield f'<div class="data" style="width:{data / top:.1%}"></div>'
        yield f'<div class="model" style="width:{model / top:.1%}"></div></div><span>{data:.0%}</span>'
    yield "</div>"


def _histogram(comparison: Comparison, top: float) -> Iterator[str]:
    def outline(shares: np.ndarray) -> str:
        step = _WIDTH / len(shares)
        steps = (f"V{_HEIGHT - share / top * (_HEIGHT - 2):.1f}h{step:.2f}" for share in shares)
        return f"M0 {_HEIGHT}{''.join(steps)}V{_HEIGHT}"

    yield f'<svg viewBox="-1 0 {_WIDTH + 2} {_HEIGHT}" role="img" aria-label="Two histograms">'
    yield f'<path class="data" d="{outline(comparison.data)}"/>'
    yield f'<path class="model" d="{outline(comparison.model)}"/></svg>'
    yield f'<div class="axis">{"".join(f"<span>{escape(tick)}</span>" for tick in comparison.ticks)}</div>'
