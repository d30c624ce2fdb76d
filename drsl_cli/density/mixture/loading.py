"""A saved MixMG as a distribution."""

from drsl_cli.density.distribution import ScaledDensity
from drsl_cli.density.mixture.model import Mixture
from drsl_cli.devices import DeviceName
from drsl_cli.family import Distribution, Stored
from drsl_cli.tables.schema import Schema


def load(stored: Stored, schema: Schema, device: DeviceName) -> Distribution:
    return ScaledDensity.load(stored, Mixture.from_tensors, device)
