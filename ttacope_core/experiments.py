"""Each method of the paper's Tables 3 to 5, as a name for some settings."""

from typing import Any

# Section 4.2: learn from every frame, then estimate it.
_TTA_COPE: dict[str, Any] = {
    "enabled": True,
    "method": "tta-cope",
    "interval": 1,
    "update_first": True,
    "ensemble": "inliers-max",
    "ensemble_for": "both",
    "self_training": True,
}
_RULES = (
    "argmax-match",
    "softmax-average",
    "softmax-max-input",
    "softmax-max-output",
    "inliers-max",
)

# Table 4's rows (1) to (12), in order.
_ABLATIONS = {
    f"{use}/{rule}{'+self-training' * loss}": {
        "ensemble": rule,
        "ensemble_for": use,
        "self_training": loss,
    }
    for use in ("inference", "labels")
    for rule, loss in [*((rule, False) for rule in _RULES), ("inliers-max", True)]
}
_CHANGES: dict[str, dict[str, Any]] = {
    "no-adaptation": {"enabled": False},
    "tent": {"method": "tent", "batch_norm": "batch"},  # batch statistics are part of the method
    "pl": {"method": "pl"},
    "pl-f": {"method": "pl-f"},
    "tta-cope": {},
    **_ABLATIONS,
    "interval-10": {"interval": 10},
    "interval-20": {"interval": 20},
}

# Each name's argument to `Config.updated`.
EXPERIMENTS = {name: {"adaptation": _TTA_COPE | changes} for name, changes in _CHANGES.items()}
TABLES = {
    3: ("no-adaptation", "tent", "pl", "pl-f", "tta-cope"),
    4: ("no-adaptation", *_ABLATIONS, "tta-cope"),
    5: ("tta-cope", "interval-10", "interval-20"),
}
