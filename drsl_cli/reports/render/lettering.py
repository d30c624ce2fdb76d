"""Users' names in pictures: the installed fonts that can draw them, and what stands in where none can."""

import logging
import textwrap
from collections.abc import Sequence
from functools import cache

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.text import Text

from drsl_cli.tables.spelling import listing

log = logging.getLogger(__name__)

_LABEL_WIDTH = 16
_REMEDY = f"Install one, such as Noto Sans, and delete the list of fonts in {matplotlib.get_cachedir()}."


def _wrapped(name: str) -> str:
    """A long name breaks after an underscore too, rather than inside a word."""
    if len(name) <= _LABEL_WIDTH:
        return name
    lines = textwrap.fill(name.replace("_", "_ "), _LABEL_WIDTH, max_lines=3, placeholder="…")
    return lines.replace("_ ", "_")


def node_labels(names: Sequence[str], picture: str) -> list[str]:
    """Short, distinct labels. A name that cannot be drawn, or is cut to another's label, shows its number."""
    tidy = [" ".join("".join(c if c.isprintable() else " " for c in name).split()) for name in names]
    labels = [_wrapped(name) for name in tidy]
    drawable = [all(map(_font_with, name)) for name in tidy]
    if keys := [f"#{index + 1} is {name}" for index, name in enumerate(tidy) if not drawable[index]]:
        log.warning(
            "No installed font has the letters of some names, so %s numbers them: %s. %s",
            *(picture, listing(keys), _REMEDY),
        )
    return [
        f"#{number}" if not (ok and label) else label if labels.count(label) == 1 else f"{label}\n#{number}"
        for number, (label, ok) in enumerate(zip(labels, drawable, strict=True), start=1)
    ]


def fonts_for(text: str) -> list[str]:
    """The usual font, and after it those that have the letters that it lacks."""
    return list(dict.fromkeys(filter(None, map(_font_with, "a" + "".join(text.split())))))


def choose_fonts(figure: Figure) -> None:
    """Give each text of the figure fonts that can draw it, and say so where there are none."""
    texts = [text for text in figure.findobj(Text) if not text.get_text().isascii()]
    for text in texts:
        text.set_fontfamily(fonts_for(text.get_text()))
    words = {word for text in texts for word in text.get_text().split()}
    if lacking := sorted(word for word in words if not all(map(_font_with, word))):
        log.warning(
            "No installed font has the letters of %s: a picture shows boxes. %s", listing(lacking), _REMEDY
        )


@cache
def _font_with(letter: str) -> str | None:
    usual = get_font(findfont(FontProperties()))
    if usual.get_char_index(ord(letter)):
        return usual.family_name
    for family in _families():
        if get_font(findfont(FontProperties(family=[family]))).get_char_index(ord(letter)):
            return family
    return None


@cache
def _families() -> list[str]:
    """Upright fonts of the usual weight. Last Resort has every letter, and draws each as a box."""
    plain = (
        font for font in fontManager.ttflist if font.style == "normal" and font.weight in (400, "normal")
    )
    return sorted(
        {font.name for font in plain if not font.name.replace(" ", "").lstrip(".").startswith("LastResort")}
    )
