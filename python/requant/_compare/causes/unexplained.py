"""The last resort, where no known cause fits: finds the nodes at which the error enters."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress

from requant._base.wording import mention
from requant._compare.causes.constants import reference_constants
from requant._compare.pairing import Pairing
from requant._compare.statistics import Statistics, decibels
from requant._compare.suspect import UNEXPLAINED, Suspect
from requant._compare.trials import Trials

_MOST = 0.75  # of what holding every node in float brings back
_WORTHWHILE = 0.25  # of the error
_NAMED = 4


def noisiest(pairing: Pairing, statistics: Mapping[int, Statistics]) -> list[Suspect]:
    """Return a suspect for each input and node that adds any error of its own, the worst first."""
    model, suspects = pairing.candidate.model, []
    for tensor in model.inputs:
        if (totals := statistics.get(tensor.index)) and totals.noise.any():
            sqnr = float(decibels(totals.signal.sum(), totals.noise.sum()))
            evidence = f"the input {mention(tensor)} ({sqnr:.1f} dB)"
            suspects.append(Suspect(UNEXPLAINED, tensor.index, None, evidence, -sqnr, held=(tensor.index,)))
    for node in model.nodes:
        for index in node.outputs:
            if (totals := statistics.get(index)) and totals.local_noise.any():
                sqnr = float(decibels(totals.local_signal.sum(), totals.local_noise.sum()))
                evidence = f"node {node.index} ({node.op}, {sqnr:.1f} dB)"
                extent = math.inf if math.isnan(sqnr) else -sqnr
                constants = reference_constants(pairing, [node])
                suspects.append(
                    Suspect(
                        UNEXPLAINED, index, node.index, evidence, extent, held=(index,), constants=constants
                    )
                )
    return sorted(suspects, key=lambda suspect: -suspect.extent)


def fewest_that_matter(ranked: list[Suspect], known: Sequence[Suspect], trials: Trials) -> list[Suspect]:
    """Return the first of `ranked` that, held in float besides `known`, do most of what all of them would.

    Unless they are few, their number is found to within a factor of 2. It is none if even all of them
    bring little back.
    """
    with suppress(ValueError):
        before = trials.without(known).error
        best = before - trials.without([*known, *ranked]).error
        if best < _WORTHWHILE * before:
            return []
        count = 1
        while count < len(ranked) and before - trials.without([*known, *ranked[:count]]).error < _MOST * best:
            count *= 2
        chosen = ranked[:count]
        for suspect in chosen[::-1] if 1 < count <= _NAMED else ():
            rest = [other for other in chosen if other is not suspect]
            if before - trials.without([*known, *rest]).error >= _MOST * best:
                chosen = rest
        return chosen
    return []


def places(suspects: Sequence[Suspect]) -> str:
    """Name the first few, each with its local SQNR."""
    named, rest = ", ".join(suspect.evidence for suspect in suspects[:_NAMED]), len(suspects) - _NAMED
    return f"{named} and {rest} more" if rest > 0 else named
