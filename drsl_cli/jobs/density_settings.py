"""The settings of a density's job."""

from dataclasses import fields, replace
from typing import Any

from pydantic import Field

from drsl_cli.contracts import Density, Splitter
from drsl_cli.datasets.settings import FileDataset, MnistDataset, require_continuous
from drsl_cli.density.fits.custom import CustomFit
from drsl_cli.density.settings import Share
from drsl_cli.dro.settings import AdversarySettings
from drsl_cli.errors import UserError
from drsl_cli.evaluation.density.settings import DensityTests
from drsl_cli.evaluation.density.splits import GroupSplit, RandomSplit, TimeSplit
from drsl_cli.family import FamilyModel
from drsl_cli.jobs.settings import RunSettings
from drsl_cli.models.families import FAMILIES
from drsl_cli.parts import Target, build, target_of
from drsl_cli.settings import parse, plain_values, settings
from drsl_cli.tables.split import ValidationSettings


@settings
class DensitySettings(AdversarySettings, RunSettings):
    """The model's own class of settings checks `model`, `recipe` and the game's, and may lack some."""

    model: Target
    recipe: dict[str, Any] | None = None
    rounds: Any = None
    epsilon: Any = None
    guard: Any = None
    test_fraction: Share = 0.15
    split: Target = Field(default_factory=lambda: target_of(RandomSplit, name="random"))
    validation: ValidationSettings = Field(default_factory=ValidationSettings)
    tests: DensityTests = Field(default_factory=DensityTests)

    def __post_init__(self) -> None:
        """Check the parts, and record what will really be played."""
        require_continuous(self.dataset)
        self.adversary()
        _, own = self.family()
        played: dict[str, Any] = {"recipe": None} | plain_values(type(own), own)
        played["model"] = self.model | played["model"]
        played["split"] = self._split_as_validated()
        played["tests"] = replace(self.tests, shifted=self.tests.shifted or bool(self.guard))
        for key, value in played.items():
            object.__setattr__(self, key, value)
        if not isinstance(self.splitter(), RandomSplit) and isinstance(self.dataset, MnistDataset):
            raise UserError("mnist keeps its own test images", "Remove the choice of split")

    def splitter(self) -> Splitter:
        return build("split", self.split, Splitter)

    def family(self) -> tuple[str | None, Any]:
        """The model's family, which a user's own model lacks, and the settings of its fit."""
        model = build("model", self.model)
        if isinstance(model, FamilyModel):
            name, cls = model.family, FAMILIES[model.family].part("settings")
        else:
            build("model", self.model, Density)
            name, cls, model = None, CustomFit, self.model
        values = {field.name: getattr(self, field.name) for field in fields(cls)} | {"model": model}
        return name, parse(cls, {key: value for key, value in values.items() if value is not None})

    def _split_as_validated(self) -> Target:
        """Rows that validate by group or by time are also tested so, or else the test would leak."""
        group, time = self.validation.group, self.validation.time
        if not (group or time):
            return self.split
        if not isinstance(self.dataset, FileDataset):
            raise UserError(
                "validation.group and validation.time name a column of your own file",
                "For this dataset, use split=group or split=time",
            )
        if group and time:
            raise UserError("Both validation.group and validation.time are given", "Keep one of them")
        name, cls = ("group", GroupSplit) if group else ("time", TimeSplit)
        splitter = self.splitter()
        if isinstance(splitter, RandomSplit) or splitter in (cls(), cls(group or time)):
            return target_of(cls, name=name, column=group or time)
        raise UserError(
            f"validation.{name} and split={self.split.get('name')} hold out rows in different ways",
            "Keep one of them",
        )
