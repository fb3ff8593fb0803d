"""Why things that were detected are not reported."""

from collections.abc import Iterator

from ttacope_core.config import FilterConfig
from ttacope_core.estimation.estimator import Estimates
from ttacope_core.estimation.sightings import distances

MIN_DETECTION, MIN_COVERAGE = 0.5, 0.3


def rejections(estimates: Estimates, wanted: FilterConfig) -> Iterator[str]:
    """A reason for each clear detection that was left out, worded to follow "objects were"."""
    sightings = estimates.sightings
    for row, (found, distance) in enumerate(zip(sightings, distances(sightings), strict=True)):
        if row in estimates.rows or found["detection"] < MIN_DETECTION:
            continue
        if not wanted.wants(found["category"]):
            yield f"of the category {found['category']}, which is not in filter.categories"
        elif not found["trusted"] and found["coverage"] < MIN_COVERAGE:
            yield "without depth: too near, too far, clear or shiny"
        elif distance > wanted.max_range:
            yield f"beyond filter.max_range ({wanted.max_range:g} m)"
        elif distance < wanted.min_range:
            yield f"nearer than filter.min_range ({wanted.min_range:g} m)"
        elif not found["trusted"]:
            yield "too small in the image, or of an unusual size (is the unit of depth right?)"
        elif found["score"] < wanted.min_score:
            yield f"below filter.min_score ({wanted.min_score:g})"
