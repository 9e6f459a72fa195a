"""Small models with state, whose answers NumPy can give."""

from dataclasses import replace

import numpy as np

import requant as rq
from requant._model import Builder


def accumulator():
    """y = the sum of every x so far, float32[1, 2], kept in a resource variable."""

    def start():
        builder = Builder()
        handle = builder.tensor("resource", ())
        builder.node("VAR_HANDLE", [], [handle], shared_name="total")
        return builder, handle

    initializer, handle = start()
    initializer.node("ASSIGN_VARIABLE", [handle, initializer.constant(np.zeros((1, 2), np.float32))], [])

    main, handle = start()
    x, last, y = main.input("float32", (1, 2)), main.tensor("float32", (1, 2)), main.tensor("float32", (1, 2))
    main.node("CALL_ONCE", [], [], init_subgraph_index=1)
    main.node("READ_VARIABLE", [handle], [last])
    main.node("ADD", [last, x], [y])
    main.node("ASSIGN_VARIABLE", [handle, y], [])
    return rq.Model((main.subgraph([y]), initializer.subgraph([])))


def cell(decay=0.5):
    """Its second signature, "step", gives state_out = decay * state_in + x, and y = 2 * state_out."""
    other = Builder()
    a, b = other.input("float32", (1, 3)), other.tensor("float32", (1, 3))
    other.node("RELU", [a], [b])

    step = Builder()
    state, x = step.input("float32", (1, 2)), step.input("float32", (1, 2))
    kept, total, y = (step.tensor("float32", (1, 2)) for _ in range(3))
    step.node("MUL", [state, step.constant(np.float32([decay]))], [kept])
    step.node("ADD", [kept, x], [total])
    step.node("MUL", [total, step.constant(np.float32([2]))], [y])
    signatures = (
        rq.Signature("other", 0, {"a": a}, {"b": b}),
        rq.Signature("step", 1, {"state_in": state, "x": x}, {"state_out": total, "y": y}),
    )
    return rq.Model((other.subgraph([b]), step.subgraph([total, y])), signatures)


def cell_alone():
    """`cell` with "step" as its only signature."""
    model = cell()
    return rq.Model(model.subgraphs[1:], (replace(model.signatures[1], subgraph=0),))


def decayed(frames, decay=0.5, state=0):
    """Return what `cell` gives as state_out for each frame."""
    return np.array([state := decay * state + frame for frame in frames])


def sqnr_db(expected, actual):
    expected, actual = (np.concatenate(list(parts)).astype(float) for parts in (expected, actual))
    return 10 * np.log10(np.square(expected).sum() / np.square(actual - expected).sum())
