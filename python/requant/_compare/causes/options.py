"""Suspects among nodes that are not what the reference has: in operator, options, activation or indices."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from requant._compare.counterparts import ACTIVATION, activation, counterparts
from requant._compare.pairing import Pairing
from requant._compare.suspect import OTHER_OPTIONS, Operand, Suspect
from requant._model import Node, Tensor
from requant._model.codes import has_scale, per_tensor, real_range
from requant._model.operators import TRAITS, traits_of
from requant._model.view import called_subgraphs

# Options that say how values are stored or shaped, and so differ between healthy versions of a network.
_INCIDENTAL = {
    *("asymmetric_quantize_inputs", "quantized_bias_type", "quant_spec", "pot_scale_int16", "weights_format"),
    *("new_shape", "keep_num_dims", "in_data_type", "out_data_type", "out_type", "output_type", ACTIVATION),
}


def option_suspects(pairing: Pairing) -> Iterator[Suspect]:
    """Yield a suspect for each node whose result has a counterpart that is computed otherwise."""
    for ours, theirs in counterparts(pairing):
        node, other = ours.node, theirs.node
        if len(node.inputs) != len(other.inputs) or called_subgraphs(node) or traits_of(node).is_reshape:
            continue
        indices = dict(_other_indices(pairing, node, other)) if node.op == other.op else {}
        differences = [
            f"{np.ravel(found)[:8].tolist()} as input {position}, not {np.ravel(wanted)[:8].tolist()}"
            for (_, position), (wanted, found) in indices.items()
        ]
        options = {
            **other.options,
            **{
                name: node.options[name]
                for name in _INCIDENTAL
                if name in node.options and name in other.options
            },
        }
        if node.op != other.op:
            differences.append(f"the operator {node.op}, not {other.op}")
        else:
            differences += [
                f"{name}={node.options.get(name)!r}, not {value!r}"
                for name, value in options.items()
                if node.options.get(name) != value
            ]
        found, wanted = activation(pairing.candidate, ours), activation(pairing.reference, theirs)
        output = pairing.candidate.model.tensors[ours.outputs[0]]
        if ACTIVATION in options and not _clamp_alike(found, wanted, output):
            differences.append(f"the activation {found}, not {wanted}")
            options[ACTIVATION] = wanted
        if differences:
            yield Suspect(
                OTHER_OPTIONS,
                output.index,
                node.index,
                f"node {node.index} ({node.op}) is not the reference's: it has {'; '.join(differences)}.",
                constants={operand: wanted for operand, (wanted, _) in indices.items()},
                changes={node.index: {"op": other.op, "options": options}},
            )


def _clamp_alike(first: str, second: str, output: Tensor) -> bool:
    """Whether two activations leave the same values, given that `output` saturates too."""
    if first == second:
        return True
    limits = [
        (-math.inf, math.inf) if name == "NONE" else name in TRAITS and TRAITS[name].clamp
        for name in (first, second)
    ]
    if not (limits[0] and limits[1] and (quantization := per_tensor(output))):
        return False
    ours, theirs = (np.clip(ends, *real_range(output)) for ends in (limits[0], limits[1]))
    return bool(np.abs(ours - theirs).max() <= quantization.scale)


def _other_indices(
    pairing: Pairing, node: Node, other: Node
) -> Iterator[tuple[Operand, tuple[NDArray[Any], NDArray[Any]]]]:
    """Yield the paddings, axes and the like that differ, with the reference's values and the candidate's."""
    for position in range(len(node.inputs)):
        theirs, ours = pairing.reference.constant(other, position), pairing.candidate.constant(node, position)
        if theirs is None or ours is None:
            continue
        tensors = pairing.reference.model.tensors[theirs], pairing.candidate.model.tensors[ours]
        if all(tensor.dtype.kind in "ib" and not has_scale(tensor) for tensor in tensors):
            wanted, found = (np.asarray(tensor.data) for tensor in tensors)
            if wanted.shape == found.shape and not np.array_equal(wanted, found):
                yield (node.index, position), (wanted, found)
