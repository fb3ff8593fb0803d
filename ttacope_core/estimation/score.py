"""The score: the chance that an estimate's category is right, and its pose within 10° and 5 cm.

It is a logistic model, which `benchmarks/score.py` fits on synthetic scenes.
"""

import numpy as np
from scipy.special import expit, logit

# What the pose network and the fit say, in the order of `measurement.measure`.
CUES = ("objectness", "agreement", "prior", "inlier_share", "sharpness", "depth_samples")
# Log-odds that it is an object at all, of its category, and of that by the segmenter.
OBJECTNESS, AGREEMENT, PRIOR = 0, 1, 2
# Of the cues, then of the segmenter's log-odds, the truncation and a constant.
WEIGHTS = np.array([0.264, 0.35, 0.069, 1.206, 5.533, -0.154, 0.292, -0.469, -4.588])
# Where the caller gave the mask and the category.
GIVEN_WEIGHTS = np.array([0, 0, 0, 1.428, 16.342, 0.255, 0, -0.175, -6.495])
SURE = 0.999  # where probabilities are cut off; also stands for what the caller gave
TRUNCATED = 0.4  # of `truncation`, from which an object counts as cut by the image's edge
MAX_TRUNCATED_SCORE = 0.5  # what is out of sight could make it anything
MAX_GUESS_SCORE = 0.3  # where the segmenter doubts both that it is an object and its category


def log_odds(probability: np.ndarray) -> np.ndarray:
    return logit(np.clip(probability, 1 - SURE, SURE))


def is_truncated(sightings: np.ndarray) -> np.ndarray:
    return sightings["truncation"] > TRUNCATED


def features(sightings: np.ndarray, detection: np.ndarray) -> np.ndarray:
    """(N, len(WEIGHTS)). What the caller gave stands, so nothing that doubts it counts."""
    constant, doubts = np.ones(len(sightings)), [OBJECTNESS, AGREEMENT, PRIOR, len(CUES)]
    columns = np.column_stack(
        [sightings["cues"], log_odds(detection), sightings["truncation"], constant]
    )
    columns[:, doubts] *= ~sightings["given"][:, None]
    return columns


def score_of(sightings: np.ndarray, detection: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """`detection` is the segmenter's score. `is_known` where a track has seen the whole object."""
    weights = np.where(sightings["given"][:, None], GIVEN_WEIGHTS, WEIGHTS)
    score = expit((features(sightings, detection) * weights).sum(1)) * sightings["given_score"]
    is_cut = is_truncated(sightings) & ~sightings["given"] & ~is_known
    is_guess = (detection < 0.5) & (sightings["cues"][:, PRIOR] < 0) & ~sightings["given"]
    score = np.minimum(score, np.where(is_guess, MAX_GUESS_SCORE, 1.0))
    return np.minimum(score, np.where(is_cut, MAX_TRUNCATED_SCORE, 1.0))
