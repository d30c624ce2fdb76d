"""The fixtures are the work of two releases, on synthetic and embedded data. Never make them again.

Those whose names start with "second" are from commit d0e6ca0, and the others from the first release, beef692.
commands.txt wrote the sweep folders. To keep them small, their logs, pages, pictures, LaTeX and models/ were
then taken out, also from the lists in run.json. interface.json is what the first release's settings and API
were. The other text files are the examples of the manuals. More saved models are in tests/models/fixtures.
"""

import json
import shutil
from pathlib import Path

import pytest

FIXTURES = Path(__file__).parent / "fixtures"
INTERFACE = json.loads((FIXTURES / "interface.json").read_bytes())


@pytest.fixture
def released(tmp_path, monkeypatch):
    """A copy of the fixtures, as the working folder."""
    folder = shutil.copytree(FIXTURES, tmp_path / "released")
    monkeypatch.chdir(folder)
    return folder
