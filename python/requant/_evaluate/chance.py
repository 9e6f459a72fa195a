"""Checks the check: a drop means nothing if the reference itself only guesses, or if any drop passes."""

import math

from requant._base.errors import warn
from requant._evaluate.accuracy import Accuracy

_DEVIATIONS = 3
# The skill below which a model is guessing. Few samples cannot raise it further, nor many lower it.
_LEAST_LIMIT, _GREATEST_LIMIT = 0.02, 0.25


def skill(accuracy: Accuracy) -> float | None:
    """Return the reference's score on a scale from a guess's, 0, to a perfect one, 1. None if unknown."""
    score, chance = accuracy.reference, accuracy.chance
    if score is None or chance is None:
        return None
    if accuracy.higher_is_better and score > 1:  # a percentage or decibels, whose best is unknown
        return min(1 - chance / score, 1)
    is_negated_loss = chance < 0 and score <= 0
    perfect = 1 if accuracy.higher_is_better and not is_negated_loss else 0
    return None if chance == perfect else (score - chance) / (perfect - chance)


def is_guessing(accuracy: Accuracy) -> bool:
    """Whether the reference scores no better than chance. False where the metric has no chance level."""
    if (measured := skill(accuracy)) is None or accuracy.chance is None:
        return False
    is_fraction = accuracy.higher_is_better and 0 <= accuracy.chance < 1
    variance = accuracy.chance / (1 - accuracy.chance) if is_fraction else 1
    deviation = math.sqrt(variance / accuracy.samples)
    if accuracy.chance_deviation is not None:
        deviation = min(deviation, accuracy.chance_deviation / accuracy.chance)
    return measured < min(max(_DEVIATIONS * deviation, _LEAST_LIMIT), _GREATEST_LIMIT)


def guessing(accuracy: Accuracy) -> str:
    """Say that the reference `is_guessing`."""
    form = accuracy.format
    return (
        f"the reference is no better than chance: its {accuracy.metric} is {accuracy.reference:{form}} where "
        f"a guess gets {accuracy.chance:{form}}, so the drop means nothing"
    )


def warn_if_guessing(accuracy: Accuracy) -> None:
    """Give a `UserWarning` if the reference is no better than chance."""
    if is_guessing(accuracy):
        warn(f"{guessing(accuracy)}. Check the labels and the preprocessing; compare tries the usual slips")


def warn_if_limitless(accuracy: Accuracy, max_drop: float | None) -> None:
    """Give a `UserWarning` if `max_drop` looks like a percentage, and so lets a score of 0 pass."""
    score = accuracy.reference
    if (
        max_drop is not None
        and score is not None
        and accuracy.higher_is_better
        and 0 <= score <= 1 <= max_drop
    ):
        warn(
            f"a drop of {max_drop:g} lets the {accuracy.metric} fall from {score:{accuracy.format}} to 0;"
            f" for {max_drop:g}%, give {max_drop / 100:g}"
        )
