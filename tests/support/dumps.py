"""Dumps of the sample network, made by LiteRT."""

import numpy as np

import requant as rq
from support import oracle
from support.graphs import random_values


def sample_call():
    """Return the int8 digits network and an input for it."""
    model = rq.samples.digits().int8_model
    return model, random_values(np.random.default_rng(0), model.inputs[0])


def litert_dump(model, x, runtime="litert"):
    """Return the output of every node."""
    tensors = oracle.run(model.to_bytes(), [[x]], runtime, keep_tensors=True)[0].tensors
    return {index: np.array(tensors[index]) for node in model.nodes for index in node.outputs}


def off_by_one(codes, position=0):
    """Return a copy with one code changed by one."""
    changed = codes.copy()
    changed.flat[position] += -1 if changed.flat[position] > 0 else 1
    return changed
