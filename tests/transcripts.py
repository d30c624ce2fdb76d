"""Running the sessions that the manual shows, and comparing the output shown with the output that comes.

A line of `...` stands for output that a page leaves out. With DRSL_REWRITE_DOCS=1 the pages are brought up to
date instead: each excerpt keeps its length, and starts at the line that looks like its first.
"""

import os
import re
from itertools import groupby

REWRITE = bool(os.environ.get("DRSL_REWRITE_DOCS"))
GAP = "..."
_PROMPTS = {"console": "$ ", "pycon": ">>> "}
_NUMBER = re.compile(r"(?<![\w.])[-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?")


def check_page(page, run, languages):
    """`run(language, source)` returns the output. A block with no prompts is run whole, and shows none."""

    def replay(block):
        language, body = block.groups()
        if language not in _PROMPTS:
            run(language, body)
            return block[0]
        prompt, lines = _PROMPTS[language], []
        for entry in re.split(f"^{re.escape(prompt)}", body, flags=re.MULTILINE)[1:]:
            command, *shown = entry.splitlines()
            output = [line.rstrip() for line in run(language, command).splitlines()]
            excerpt = excerpt_like(shown, output)
            assert excerpt is not None, _difference(page, command, shown, output)
            assert REWRITE or agree(shown, excerpt), _difference(page, command, shown, output)
            lines += [prompt + command, *excerpt]
        return "\n".join([f"```{language}", *lines, "```"])

    blocks = re.compile(rf"^```({'|'.join(languages)})\n(.*?)^```", re.DOTALL | re.MULTILINE)
    text, count = blocks.subn(replay, page.read_text(encoding="utf-8"))
    assert count
    if REWRITE:
        page.write_text(text, encoding="utf-8")


def excerpt_like(shown, output):
    """The output with the gaps of `shown`, or None if it lacks the first line of one of the parts."""
    if GAP not in shown:
        return output
    excerpt, position = [], 0
    for is_gap, group in groupby(shown, GAP.__eq__):
        part = list(group)
        if not is_gap:
            starts = range(position, len(output)) if excerpt else range(len(output[:1]))
            start = next((at for at in starts if _wording(output[at]) == _wording(part[0])), None)
            if start is None:
                return None
            position = start + len(part)
            part = output[start:position]
        excerpt += part
    return excerpt if shown[-1] == GAP else excerpt + output[position:]


def agree(shown, output):
    """The same words, and numbers within 1% or, if they have decimals, two units of their last place."""
    if list(map(_wording, shown)) != list(map(_wording, output)):
        return False
    numbers = (_NUMBER.findall("\n".join(lines)) for lines in (shown, output))
    return all(abs(float(a) - float(b)) <= _tolerance(a) for a, b in zip(*numbers, strict=True))


def _tolerance(number):
    digits, _, exponent = number.partition("e")
    decimals = len(digits.partition(".")[2])
    return max(0.01 * abs(float(number)), 2.01 * 10.0 ** (int(exponent or 0) - decimals) if decimals else 0)


def _wording(line):
    """Without the numbers, and the padding, rules and bars whose lengths follow them."""
    return re.sub(r"-{2,}", "--", _NUMBER.sub("0", line)).replace("#", "").split()


def _difference(page, command, shown, output):
    return "\n".join([f"{page.name}: {command}", "The page shows:", *shown, "The output is:", *output])
