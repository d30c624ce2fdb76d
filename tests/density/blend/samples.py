"""Tables for Blend's tests, and blends fitted to them."""

import numpy as np
import pandas as pd

from drsl_cli.density.blend.fitting.fit import fit
from drsl_cli.density.blend.settings import BlendFit, BlendSettings
from drsl_cli.family import Run
from drsl_cli.tables.frames import from_frame


def shop(count, seed=0, gaps=0.0):
    """Skewed and correlated amounts, a count, a column of mostly zeros, labels, and a code with its name."""
    rng = np.random.default_rng(seed)
    region, tier, size = rng.integers(3, size=count), rng.integers(3, size=count), rng.normal(size=count)
    frame = pd.DataFrame(
        {
            "price": np.exp(0.5 * size + 0.1 * rng.normal(size=count) + 0.4 * region).round(2),
            "weight": (10 + 2 * size + 0.4 * rng.normal(size=count)).round(3),
            "items": rng.poisson(3 + region),
            "refund": np.where(rng.random(count) < 0.8, 0.0, rng.gamma(2, 20, count).round(2)),
            "region": np.array(["east", "north", "south"])[region],
            "member": rng.random(count) < 0.3 + 0.4 * (size > 0),
            "tier": np.array(["bronze", "gold", "silver"])[tier],
            "tier_code": np.array([1, 5, 2])[tier],
        }
    )
    return frame.mask(rng.random(frame.shape) < gaps) if gaps else frame


def fitted(frame, most=4, iterations=10, delta=0.5, **run):
    """The fit, and the rows in its coding."""
    table = from_frame(frame, {})
    settings = BlendFit(delta=delta, model=BlendSettings(max_components=most, iterations=iterations))
    return fit(table, settings, Run(**{"seed": 0, "device": "cpu", **run})), table.values
