import numpy as np
import pytest

from drsl_cli.tables.files.options import ReadOptions
from drsl_cli.tables.reading import read_table


@pytest.mark.parametrize("wants", ["numbers", "labels", "mixed"])
def test_a_table_brings_back_all_that_was_logged_while_it_was_read(tmp_path, notes, wants):
    rng = np.random.default_rng(0)
    rows = [
        f"{row};${rng.integers(100, 900)};{-999 if row % 20 == 0 else rng.normal():.3f};"
        f"{rng.choice(['Ja', 'ja', 'nö'])};{1e6 if row == 7 else rng.normal():.3f};{row % 5 or ''}"
        for row in range(100)
    ]
    path = tmp_path / "messy.csv"
    path.write_text("\n".join(["A title", "", "id;pay;x;said;y;site", *rows]), encoding="cp1252")
    table = read_table(path, ReadOptions(), wants, group="site")
    assert list(table.notes) == notes.messages
    for part in ("garbled", "Reading messy.csv", "as a title", "No 'site'", "'pay' as numbers", "Using "):
        assert any(part in note for note in table.notes), part
    assert any("far from the rest" in note for note in table.notes) == (wants == "labels")
    assert [record.levelname for record in notes.records if "Read -999" in record.message] == ["WARNING"]
    assert read_table(path, ReadOptions(), wants, group="site").notes == table.notes
