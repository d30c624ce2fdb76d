"""Numbers that are written with a currency sign, a unit, an accountant's brackets or a detection limit."""

import re
from functools import lru_cache
from typing import NamedTuple

from drsl_cli.tables.schema import Notation
from drsl_cli.tables.spelling import is_padded_code, number_text, numeral

_LONGEST = 60
_CURRENCY = (
    r"[A-Z]{0,2}\$|[¢£¥฿\u20a0-\u20c0\uff04\uffe0\uffe1\uffe5\uffe6円元원]|Rs\.?|Rp\.?|RM|kr\.?|Fr\."
    r"|USD|EUR|GBP|CHF|JPY|CAD|AUD|NZD|CNY|HKD|SGD|KRW|INR|IDR|THB|SEK|NOK|DKK|PLN|CZK|HUF|RON|RUB|TRY|ILS"
    r"|AED|SAR|ZAR|NGN|KES|BRL|MXN|ARS|CLP|COP"
)
_AMOUNT = re.compile(
    rf"(?:(?P<limit>[<>]=?|[≤≥])\s*)?(?P<sign>[-+]?)(?P<prefix>(?:{_CURRENCY})\s*)?"
    r"(?P<digits>[-+]?[.,]?\d(?:[\d.,'\u2019\s]*\d)?(?:[eE][-+]?\d+)?)(?P<minus>-?)"
    rf"(?P<suffix>\s*(?:{_CURRENCY}|(?:(?:fl|sq|cu|deg)\.? )?(?:[%‰°]|[^\W\d_])[\w%°/^·.]*))?"
    r"(?P<remark>\s(?!per\b)\D+)?"
)
_BRACKETED = re.compile(r"([^\d()]*)\(([^()]+)\)([^\d()]*)")
_LAKHS = re.compile(r"\d\d?(,\d\d)+,\d{3}(\.\d+)?")
"""How sums of money are grouped in India."""
_NO_MONEY = re.compile(rf"((?:{_CURRENCY})\s*)-|-(\s*(?:{_CURRENCY}))")
"""How a spreadsheet's accounting format shows zero."""

_SPELLINGS = {
    "%": "percent pct",
    "$": "usd us$ dollar",
    "€": "eur euro",
    "£": "gbp",
    "oz": "ounce",
    "lb": "pound",
    "g": "gram gramme",
    "kg": "kilo kilogram",
    "mg": "milligram",
    "m": "meter metre",
    "cm": "centimeter centimetre",
    "km": "kilometer kilometre",
    "in": "inch inches",
    "ft": "foot feet",
    "mi": "mile",
    "l": "liter litre",
    "s": "sec second",
    "min": "minute",
    "h": "hr hour",
    "d": "day",
    "wk": "week",
    "mo": "month",
    "yr": "y year",
    "°c": "ºc ℃ degc",
    "°f": "ºf ℉ degf",
}
_SYMBOLS = {
    word + plural: symbol
    for symbol, words in _SPELLINGS.items()
    for word in (symbol, *words.split())
    for plural in ("", "s" * (len(word) > 1))
}
_KNOWN = re.compile(
    rf"(?i)(?:{_CURRENCY}|{'|'.join(map(re.escape, _SPELLINGS))}|[‰°k]|bn|mn|pp[mb]|[br]pm|mph|mpg|hp|cc|psi"
    r"|db|ha|gal|floz|sqft|sqm|mmhg|[kmgt]b|[nuμcdhkmg]?(?:m|g|s|l|v|w|wh|j|pa|hz|bar|mol|cal))[23²³]?(?:/.+)?"
)
_CASE_MATTERS = re.compile(r"[mM](?:W|Wh|V|Pa|Hz|J)|[MG]b|M")


class Amount(NamedTuple):
    """A cell taken apart."""

    value: float
    """For a cell such as <0.01, the limit."""
    digits: str
    prefix: str
    suffix: str
    bracketed: bool
    limit: str
    remark: str
    """Words after the unit, as in 12 oz. can."""

    @property
    def unit(self) -> str:
        return unit_of(self.prefix, self.suffix)

    @property
    def estimate(self) -> float:
        """Half of a positive limit for a cell below it, and otherwise the number as written."""
        return self.value / 2 if self.limit.startswith(("<", "≤")) and self.value > 0 else self.value

    @property
    def is_sure(self) -> bool:
        """Whether the cell could hardly be anything else, unlike 2nd or 12 Main Street."""
        return not self.remark and (not self.suffix or is_known_unit(self.suffix))


def amount(cell: str, decimal: str) -> Amount | None:
    if len(cell) > _LONGEST:
        return None
    text = cell.strip().replace("\u2212", "-")
    if zero := _NO_MONEY.fullmatch(text):
        return Amount(0.0, "", zero[1] or "", zero[2] or "", False, "", "")
    if text.endswith("+") and text[:-1].isdecimal():
        text = "≥" + text[:-1]
    if brackets := _BRACKETED.fullmatch(text) if "(" in text else None:
        text = "".join(brackets.groups())
    if not (match := _AMOUNT.fullmatch(text)):
        return None
    limit, sign, prefix, digits, minus, suffix, remark = match.groups("")
    signs = sign + minus + "-" * bool(brackets) + digits[0] * (digits[0] in "+-")
    digits = digits.lstrip("+-")
    if prefix and decimal == "." and _LAKHS.fullmatch(digits):
        digits = digits.replace(",", "")
    if len(signs) > 1 or is_padded_code(digits) or not (plain := numeral(digits, decimal)):
        return None
    if (remark and not suffix) or (minus and suffix[:1].isalpha()):  # As in 5-door.
        return None
    value = -float(plain) if signs == "-" else float(plain)
    return Amount(value, digits, prefix, suffix, bool(brackets), limit, remark)


def is_amount(cell: str) -> bool:
    """Whether the cell is surely a number, with or without a notation, under either decimal mark."""
    return any((found := amount(cell, mark)) and found.is_sure for mark in ".,")


@lru_cache(maxsize=1024)
def unit_of(prefix: str, suffix: str) -> str:
    """One name for all the spellings of a unit, such as oz, OZ. and ounces. Empty if there is none."""
    names = (re.sub(r"\.(?!\w)|\s", "", part) for part in (prefix, suffix))
    folded = (name if _CASE_MATTERS.fullmatch(name) else name.casefold() for name in names if name)
    return " ".join(_SYMBOLS.get(name, re.sub(r"(?<=\w{3})s$", "", name)) for name in folded)


def is_known_unit(text: str) -> bool:
    return bool(_KNOWN.fullmatch(unit_of("", text)))


def shown_unit(written: Amount | Notation) -> str:
    return " ".join(filter(None, (written.prefix.strip(), written.suffix.strip())))


def without_notation(text: str, notation: Notation | None) -> str:
    """A value that a user types, as a plain number if it has the column's notation. Other text stays."""
    if notation is None:
        return text
    found = amount(text, notation.decimal) or amount(text, ".")
    is_own = found and not found.remark and found.unit in ("", unit_of(notation.prefix, notation.suffix))
    if not (found and is_own) or (text == found.digits and "," not in text):
        return text
    return number_text(found.estimate)
