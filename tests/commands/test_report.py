import csv
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from drsl_cli.commands.main import main
from drsl_cli.reports.render import latex, markdown, terminal
from drsl_cli.reports.report import terminal_table, write_tables
from drsl_cli.results import FAILED, UNAVAILABLE, Cell
from tests.reports.runs import pair, published_rows, tables_in, write_published_densities, write_run

AWKWARD = r"=<script>a|b *_x_* \input{c} $^$ 100% #1 & ~ [é] 日本"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs [é]")
    write_published_densities(folder, "mixmg", ["airquality", "mnist", "sdd"])
    write_run(folder / "absent", [Cell("", "", status=UNAVAILABLE, note=AWKWARD)], "hepmass")
    wide = [cell for index in range(9) for cell in pair(-(10.0**index), -1e30, f"test_{index}")]
    write_run(folder / "own", wide, "file", "nngbn", **{"dataset.path": AWKWARD})
    cells = [
        Cell(row["method"], "f1", 0.5, stderr=0.01, p_value=0, note="oracle threshold")
        for row in published_rows("skeleton.csv")[:11]
    ]
    write_run(folder / "asia", cells, "asia", "skeleton")
    write_run(folder / "lost", [Cell("", "", status=FAILED)], "alarm", "skeleton")
    write_tables(folder / "own" / "results.csv")
    return folder


@pytest.fixture(scope="module")
def printed(runs):
    """The report is made once, in a fresh process that fails if it has imported torch."""
    before = {path: path.read_bytes() for path in runs.rglob("*") if path.is_file()}
    code = "import sys; from drsl_cli.commands.main import main; sys.exit(main() or 'torch' in sys.modules)"
    command = [sys.executable, "-X", "utf8", "-c", code, "report", runs / "own", runs]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    assert all(path.read_bytes() == content for path, content in before.items())
    return done.stdout


def test_the_piped_text_names_everything(printed):
    for text in (
        "-4.41",
        "±4533.5",
        "hepmass: unavailable",
        "alarm: failed",
        "#Wins",
        "GRaSP+HC",
        "-1.00e+30",
    ):
        assert text in printed


@given(st.integers(45, 200))
def test_no_figure_is_lost_at_any_width(runs, width):
    def figures(text):
        return sorted(re.findall(r"[-+±]?\d+\.\d+(?:e\+\d+)?", text))

    tables = tables_in(runs)
    narrow = terminal.render(tables, width)
    assert max(map(len, narrow.splitlines())) <= width
    assert figures(narrow) == figures(terminal.render(tables, 1000))


def test_a_run_s_table_has_the_paper_s_row_below_ours(tmp_path):
    results = write_run(tmp_path, pair(-7.63, -6.46)) / "results.csv"
    lines = [line.split() for line in terminal_table(results).splitlines()]
    assert lines[4:8] == [
        ["energy"],
        ["DRSL", "-7.63", "±1.5"],
        ["paper", "-7.55", "±5.3"],
        ["difference", "-0.08"],
    ]
    assert list(tmp_path.iterdir()) == [results]


def test_the_csv_has_differences_summaries_and_no_formula(runs, printed):
    with (runs / "own" / "report.csv").open(encoding="utf-8", newline="") as stream:
        rows = {(row["dataset"], row["method"], row["metric"]): row for row in csv.DictReader(stream)}
    wass = rows["asia", "Wass", "f1"]
    assert (float(wass["difference"]), wass["oracle"]) == (pytest.approx(0.5 - 0.78), "true")
    assert float(rows["Average", "DRSL", "original"]["difference"]) == 0
    assert rows["hepmass", "", ""]["note"] == "'" + AWKWARD


def test_the_page_is_self_contained_and_keeps_text_as_text(runs, printed):
    tags, texts, parser = [], [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.handle_data = texts.append
    parser.feed((runs / "own" / "report.html").read_text(encoding="utf-8"))
    links = [attributes[name] for _, attributes in tags for name in ("src", "href") if name in attributes]
    assert {link[0] if link[0] == "#" else link[:14] for link in links} == {"#", "data:image/png"}
    assert "script" not in dict(tags)
    assert AWKWARD in texts


def test_markdown_keeps_text_as_text(runs):
    from markdown_it import MarkdownIt

    page = MarkdownIt().enable("table").render(markdown.render(tables_in(runs / "own")))
    assert f">{AWKWARD.replace('&', '&amp;').replace('<', '&lt;').replace('>', '&gt;')}</td>" in page
    assert page.count("<td") == 2 * 11


def assert_compiles(document, folder, output):
    command = [
        "pdflatex",
        "-halt-on-error",
        "-interaction=nonstopmode",
        f"-output-directory={output}",
        document,
    ]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-1500:]
    assert "Overfull" not in done.stdout
    assert "Float too large" not in done.stdout


needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


@needs_latex
def test_the_latex_report_compiles(runs, printed, tmp_path):
    assert_compiles("report.tex", runs / "own", tmp_path)


@needs_latex
def test_a_two_column_article_with_no_package_can_input_the_tables(runs, tmp_path):
    write_published_densities(tmp_path, "mixmg")
    letters = " ".join(map(chr, range(0xA1, 0x180)))
    write_run(tmp_path / "absent", [Cell("", "", status=UNAVAILABLE, note=letters)], "own")
    shutil.copy(runs / "own" / "table.tex", tmp_path)
    (tmp_path / "more.tex").write_text(
        latex.render(tables_in(tmp_path) + tables_in(runs / "asia") * 20), "utf-8"
    )
    (tmp_path / "paper.tex").write_text(
        r"\documentclass[twocolumn]{article}\begin{document}Text.\input{table}\input{more}\end{document}"
    )
    assert_compiles("paper.tex", tmp_path, tmp_path)


def test_out_places_the_report(runs, tmp_path):
    assert main(["report", str(runs / "asia"), "--out", str(tmp_path / "new")]) == 0
    assert {path.suffix for path in (tmp_path / "new").iterdir()} == {".md", ".tex", ".csv", ".html"}
    assert [path.name for path in (runs / "asia").iterdir()] == ["results.csv"]


@pytest.mark.parametrize(
    ("name", "message"), [("absent", "no folder"), ("empty", "no results.csv"), ("file.csv", "is a file")]
)
def test_a_wrong_folder_gets_one_line(tmp_path, capsys, name, message):
    (tmp_path / "empty").mkdir()
    (tmp_path / "file.csv").touch()
    assert main(["report", str(tmp_path / name)]) != 0
    [line] = capsys.readouterr().err.splitlines()
    assert message in line
    assert not list(tmp_path.rglob("report*"))


def test_a_long_address_in_a_note_stays_whole(tmp_path):
    address = "https://example.org/" + "folder/" * 12
    write_run(tmp_path, [Cell("", "", status=UNAVAILABLE, note=f"No answer from {address}")])
    assert address in terminal_table(tmp_path / "results.csv", 80)
