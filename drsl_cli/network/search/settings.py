"""Settings of the methods that count: MMPC, Auto and Order."""

from typing import Annotated, Literal

from pydantic import Field

from drsl_cli.settings import Natural, Number, settings

Level = Annotated[Number, Field(gt=0, lt=1)]
DegreesOfFreedom = Literal["observed", "full"]
Score = Literal["qnml", "bic"]


@settings
class MMPCSettings:
    alpha: Level = 0.01
    """The level of each test of independence."""
    max_conditioning: Natural = 3
    """The most variables that a test conditions on."""


@settings
class AutoSettings(MMPCSettings):
    false_discovery_rate: Level = 0.1
    """The Benjamini-Hochberg level for the edges, over all pairs of variables."""
    screen: bool = True
    """Whether to look for outlying rows, and leave them out."""
    cell_noise: bool = True
    """Whether to look for noise in single cells, and allow for it."""
    scatter: bool | None = None
    """Whether honest answers may scatter. None is true, but the job of a paper's dataset makes it false."""
    bootstrap: Natural = 0
    """The number of resamples behind each edge's confidence; 0 for none."""


@settings
class OrderSettings:
    score: Score = "qnml"
    shakes: Annotated[Natural, Field(le=10_000)] = 10
    """How often the order is disturbed around each variable. With 0 it stops at the first local optimum."""
    widen: bool = True
    """Whether an edge that the skeleton clearly lacks may join it."""
    reinstate: bool = True
    """Whether an edge of the skeleton that the score drops comes back, if a test leaves no doubt of it."""
