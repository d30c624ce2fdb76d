import pytest

from tests.jobs.driver import Journal


@pytest.fixture
def journal(tmp_path_factory, monkeypatch):
    path = tmp_path_factory.mktemp("journal") / "steps"
    monkeypatch.setenv("TOY_JOURNAL", str(path))
    return Journal(path)
