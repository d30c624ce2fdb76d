"""The datasets that ship with drsl: the files in conf/dataset."""

from importlib import resources

from omegaconf import OmegaConf
from pydantic import TypeAdapter

from drsl_cli.datasets.settings import DatasetSettings
from drsl_cli.errors import UserError

_FOLDER = resources.files("drsl_cli.conf") / "dataset"


def dataset_names() -> list[str]:
    """Every dataset but `file`, which stands for a user's own."""
    names = {entry.name.removesuffix(".yaml") for entry in _FOLDER.iterdir() if entry.name.endswith(".yaml")}
    return sorted(names - {"file"})


def find_dataset(name: str) -> DatasetSettings:
    """A dataset's default settings."""
    if name not in dataset_names():
        raise UserError(f"There is no dataset '{name}'", f"Use one of {', '.join(dataset_names())}")
    config = OmegaConf.create((_FOLDER / f"{name}.yaml").read_text(encoding="utf-8"))
    return TypeAdapter(DatasetSettings).validate_python(OmegaConf.to_container(config, resolve=True))
