"""Small models with control flow."""

import numpy as np

from requant._model import Builder, Model


def one_node_subgraph(op):
    """y = op(x, x) on float32[2]."""
    builder = Builder()
    x, y = builder.input("float32", (2,)), builder.tensor("float32", (2,))
    builder.node(op, [x, x], [y])
    return builder.subgraph([y])


def counting_loop(op, decrement=1):
    """while turns > 0: turns, x = turns - decrement, op(x, x). With a decrement of 0 it never ends."""

    def start():
        builder = Builder()
        return builder, builder.input("int32", (1,)), builder.input("float32", (2,))

    condition, turns, _ = start()
    more = condition.tensor("bool", (1,))
    condition.node("GREATER", [turns, condition.constant(np.int32([0]))], [more])

    body, turns, x = start()
    carried = [body.tensor("int32", (1,)), body.tensor("float32", (2,))]
    body.node("SUB", [turns, body.constant(np.int32([decrement]))], carried[:1])
    body.node(op, [x, x], carried[1:])

    main, turns, x = start()
    results = [main.tensor("int32", (1,)), main.tensor("float32", (2,))]
    main.node("WHILE", [turns, x], results, cond_subgraph_index=1, body_subgraph_index=2)
    return Model((main.subgraph(results), condition.subgraph([more]), body.subgraph(carried)))
