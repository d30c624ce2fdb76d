"""What a file in conf/dataset may say. `kind` picks the class, and with it the loader."""

from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path, PurePosixPath
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PlainSerializer

from drsl_cli.errors import UserError
from drsl_cli.settings import Count, Fraction, Natural, NonNegative, Number, OneOrMore, Positive, settings
from drsl_cli.tables.files.options import ReadOptions

NoiseStates = Literal["own", "new"]


@settings
class PinnedFile:
    """A file's path inside the download, and the hash of its unpacked bytes."""

    member: str
    sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
    cells: tuple[str, ...] = Field(default=(), repr=False)
    """For a CSV file whose copies differ in their spelling: the hash is that of these columns' cells."""

    @property
    def name(self) -> str:
        return PurePosixPath(self.member).name


@settings
class Source:
    """Where a dataset comes from. `urls` are mirrors, in which `{file}` stands for each file's name."""

    folder: str
    files: Annotated[tuple[PinnedFile, ...], Field(min_length=1)]
    urls: tuple[str, ...] = ()
    keep_archive: bool = False
    published_shape: tuple[Count, Count] | None = None


@settings
class TextSource(Source):
    """Delimited text. With no header and no `names`, the columns are column_1, column_2 and so on."""

    separator: Annotated[str, Field(min_length=1, max_length=1)] = ","
    decimal: Literal[".", ","] = "."
    header: bool = True
    names: tuple[str, ...] | None = None


@settings
class WdbcDataset:
    name: str
    kind: Literal["wdbc"] = "wdbc"


@settings
class RowChoice:
    """The rows whose cell in `column` is among some, or at least a number. `file` is each row's own file."""

    column: str
    among: tuple[str, ...] = ()
    at_least: Number | None = None


@settings
class TableDataset:
    name: str
    kind: Literal["table"] = "table"
    columns: Annotated[tuple[str, ...], Field(min_length=1)]
    drop_rows_with: tuple[Number, ...] | None = None
    """Rows with a blank or one of these marks in the columns are left out. None refuses a blank."""
    test_rows: RowChoice | None = None
    """The dataset's own test rows. The split then picks only the validation rows."""
    group: str | None = None
    """The column that says whose each row is. Without one, each day of a dated table is a group."""
    time: OneOrMore[str] | None = None
    """The columns that say when each row was taken: numbers, or text that is joined by spaces."""
    time_format: str | None = None
    """For such text, as `strptime` takes it."""
    source: TextSource


@settings
class BinaryDataset:
    """Labels of 0 and 1. The source's three files hold the rows that train, that validate and that test."""

    name: str
    kind: Literal["binary"] = "binary"
    flips: Fraction = 0.05
    source: TextSource

    def __post_init__(self) -> None:
        if len(self.source.files) != 3:
            raise UserError(
                f"dataset={self.name} has {len(self.source.files)} files",
                "List its training, validation and test files",
            )


@settings
class ArrayDataset:
    name: str
    kind: Literal["array"] = "array"
    source: Source


@settings
class HepmassDataset:
    name: str
    kind: Literal["hepmass"] = "hepmass"
    rows: Count = 150_000
    source: Source


@settings
class VaeSettings:
    epochs: Count = 250
    latent_dimensions: Annotated[Count, Field(le=256)] = 20
    batch_size: Count = 1024
    learning_rate: Positive = 2e-3
    warm_up: Annotated[Number, Field(gt=0, lt=1)] = 0.25
    kl_weight: NonNegative = 5e-4
    seed: Annotated[Natural, Field(lt=2**32)] = 7


def _asked_for(values: object) -> object:
    """A null is a setting that was not given. Giving any, even at its default, asks for a training."""
    if isinstance(values, Mapping):
        return {key: value for key, value in values.items() if value is not None} or None
    return values


def _spelled_out(vae: VaeSettings | None) -> dict[str, object]:
    """results.csv has the same columns with either encoder."""
    return {field.name: getattr(vae, field.name, None) for field in fields(VaeSettings)}


@settings
class ImageSource(Source):
    """The training images and the test images. `encoder` is a trained VAE that was published for them."""

    encoder: Source | None = None


@settings
class MnistDataset:
    name: str
    kind: Literal["mnist"] = "mnist"
    vae: Annotated[VaeSettings | None, BeforeValidator(_asked_for), PlainSerializer(_spelled_out)] = None
    source: ImageSource

    @property
    def published_encoder(self) -> Source | None:
        """None if the encoder is to be trained."""
        return None if self.vae else self.source.encoder

    @property
    def vae_settings(self) -> VaeSettings:
        """The defaults describe the published encoder too."""
        return self.vae or VaeSettings()


@settings
class NetworkDataset:
    """A network in BIF. One with no source ships with the package, as NAME.bif."""

    name: str
    kind: Literal["network"] = "network"
    noise_states: NoiseStates = "new"
    source: Source | None = None


@settings
class LabelsDataset:
    """A table of discrete variables, with no true graph."""

    name: str
    kind: Literal["labels"] = "labels"
    noise_states: NoiseStates = "new"
    drop: tuple[str, ...] = ()
    cut_at_median: tuple[str, ...] = ()
    source: TextSource


def _user_path(value: object) -> Path:
    if value is None or value == "":
        raise ValueError("dataset=file needs the path of a table or of a BIF network")
    return Path(str(value)).expanduser()


@settings
class FileDataset(ReadOptions):
    """A user's own table, or network in BIF."""

    name: str = "file"
    kind: Literal["file"] = "file"
    path: Annotated[Path, BeforeValidator(_user_path)]
    noise_states: NoiseStates = "new"

    @property
    def is_network(self) -> bool:
        return self.path.name.lower().endswith((".bif", ".bif.gz"))


RowsDataset = WdbcDataset | TableDataset | BinaryDataset | ArrayDataset | HepmassDataset

DatasetSettings = Annotated[
    RowsDataset | MnistDataset | NetworkDataset | LabelsDataset | FileDataset, Field(discriminator="kind")
]


def source_of(dataset: DatasetSettings) -> Source | None:
    """None for data that is never downloaded."""
    return None if isinstance(dataset, WdbcDataset | FileDataset) else dataset.source


def sources_of(dataset: DatasetSettings) -> list[Source]:
    """All that a job on this dataset may have to download."""
    encoder = dataset.published_encoder if isinstance(dataset, MnistDataset) else None
    return [source for source in (source_of(dataset), encoder) if source]


def has_test_rows(dataset: DatasetSettings) -> bool:
    return isinstance(dataset, BinaryDataset) or (
        isinstance(dataset, TableDataset) and bool(dataset.test_rows)
    )


def require_continuous(dataset: DatasetSettings) -> None:
    remedy = "Use model=skeleton, or a continuous dataset from `drsl data list`"
    if isinstance(dataset, NetworkDataset | LabelsDataset):
        raise UserError(f"dataset={dataset.name} is discrete, and this model needs continuous data", remedy)
    if isinstance(dataset, FileDataset) and dataset.is_network:
        raise UserError(f"{dataset.path} is a discrete network, and this model needs continuous data", remedy)


def require_discrete(dataset: DatasetSettings) -> None:
    if isinstance(dataset, BinaryDataset):
        raise UserError(
            f"dataset={dataset.name} is a benchmark of densities", "Use model=circuit or model=blend"
        )
    if isinstance(dataset, RowsDataset | MnistDataset):
        raise UserError(
            f"dataset={dataset.name} is continuous, and this model needs discrete data",
            "Use a discrete dataset from `drsl data list`, such as dataset=asia, or model=mixmg",
        )
