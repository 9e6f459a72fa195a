"""The recurrent operators. Each takes its state as an argument, and returns the new state after its output.

The targets of Samsung's ONE keep no state: they start from zero, and return it as it was given.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from requant._model import Quantization
from requant._model.qarray import QArray
from requant.ops._run import Operand, Result, ResultType, State, Target, enum, like, rescaled, run, run_many

__all__ = [
    "bidirectional_sequence_lstm",
    "bidirectional_sequence_rnn",
    "gru",
    "lstm",
    "rnn",
    "svdf",
    "unidirectional_sequence_lstm",
    "unidirectional_sequence_rnn",
]

Gates: TypeAlias = Sequence[Operand | None]
LstmLayer: TypeAlias = tuple[Gates, Gates, Gates, Operand, Operand]
RnnLayer: TypeAlias = tuple[Operand, Operand, Operand, Operand]


def unidirectional_sequence_lstm(
    x: Operand,
    weights: Gates,
    recurrent: Gates,
    biases: Gates,
    state: Operand,
    cells: Operand,
    *,
    peepholes: Gates = (None,) * 3,
    norms: Gates = (None,) * 4,
    projection: Operand | None = None,
    projection_bias: Operand | None = None,
    intermediates: Sequence[Quantization | None] = (None,) * 5,
    activation: str | None = "tanh",
    cell_clip: float = 0.0,
    projection_clip: float = 0.0,
    time_major: bool = False,
    asymmetric: bool = False,
    target: Target = "litert",
) -> list[Result]:
    """Run an LSTM over `x` of shape (batch, time, features). Return all outputs, `state` and `cells`.

    `weights` (cells, features), `recurrent` (cells, outputs), `biases` and `norms` (the gains of a layer
    normalization) each list the input gate, forget gate, candidate and output gate; `peepholes` skips the
    candidate. An input gate of None is 1 minus the forget gate. `projection` is (outputs, cells).

    With a QArray `x`, `state` is quantized as the output is, and `cells` is int16 with a scale that is a
    power of two. `intermediates` then quantizes the four gates before `norms`, and the values before
    `projection`. A float `x` with quantized weights is quantized on the fly, `asymmetric` or not.
    """
    inputs = [x, *_parameters(weights, recurrent, peepholes, biases), projection, projection_bias]
    options = _options(
        activation, asymmetric, cell_clip=cell_clip, proj_clip=projection_clip, time_major=time_major
    )
    return _lstm("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, state, cells, norms, intermediates, options, target)


def lstm(
    x: Operand,
    weights: Gates,
    recurrent: Gates,
    biases: Gates,
    state: Operand,
    cells: Operand,
    *,
    peepholes: Gates = (None,) * 3,
    norms: Gates = (None,) * 4,
    projection: Operand | None = None,
    projection_bias: Operand | None = None,
    intermediates: Sequence[Quantization | None] = (None,) * 5,
    activation: str | None = "tanh",
    cell_clip: float = 0.0,
    projection_clip: float = 0.0,
    asymmetric: bool = False,
    target: Target = "litert",
) -> list[Result]:
    """Take one time step of `unidirectional_sequence_lstm`, on `x` of shape (batch, features)."""
    inputs = [x, *_parameters(weights, recurrent, peepholes, biases), projection, projection_bias]
    options = _options(activation, asymmetric, cell_clip=cell_clip, proj_clip=projection_clip)
    return _lstm("LSTM", inputs, state, cells, norms, intermediates, options, target)


def bidirectional_sequence_lstm(
    x: Operand,
    forward: LstmLayer,
    backward: LstmLayer,
    *,
    activation: str | None = "tanh",
    cell_clip: float = 0.0,
    time_major: bool = False,
    asymmetric: bool = False,
    target: Target = "litert",
) -> list[Result]:
    """Run an LSTM each way over a float `x`. Return their outputs side by side, then each one's two states.

    A layer is (weights, recurrent, biases, state, cells), as in `unidirectional_sequence_lstm`.
    """
    inputs: list[Operand | State | None] = [x]
    for weights, recurrent, biases, _, _ in (forward, backward):
        inputs += [*_parameters(weights, recurrent, (None,) * 3, biases), None, None]
    inputs += map(State, (*forward[3:], *backward[3:]))
    options = _options(activation, asymmetric, cell_clip=cell_clip, time_major=time_major, merge_outputs=True)
    return run_many("BIDIRECTIONAL_SEQUENCE_LSTM", inputs, [like(x)], target, options)


def rnn(
    x: Operand,
    weights: Operand,
    recurrent: Operand,
    bias: Operand,
    state: Operand,
    *,
    activation: str | None = "tanh",
    asymmetric: bool = False,
    target: Target = "litert",
) -> list[Result]:
    """Return ``activation(x @ weights.T + state @ recurrent.T + bias)``, as the output and as the new state.

    `x` is float. With quantized weights it is quantized on the fly, `asymmetric` or not.

    >>> rnn([[1.0]], [[2.0]], [[0.5]], [0.25], [[4.0]], activation=None)[0]
    array([[4.25]], dtype=float32)
    """
    inputs = (x, weights, recurrent, bias, State(state))
    return run_many("RNN", inputs, [like(x)], target, _options(activation, asymmetric))


def unidirectional_sequence_rnn(
    x: Operand,
    weights: Operand,
    recurrent: Operand,
    bias: Operand,
    state: Operand,
    *,
    activation: str | None = "tanh",
    time_major: bool = False,
    asymmetric: bool = False,
    target: Target = "litert",
) -> list[Result]:
    """Run `rnn` over `x` of shape (batch, time, features). Return each time step's output, and the state."""
    inputs = (x, weights, recurrent, bias, State(state))
    options = _options(activation, asymmetric, time_major=time_major)
    return run_many("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, [like(x)], target, options)


def bidirectional_sequence_rnn(
    x: Operand,
    forward: RnnLayer,
    backward: RnnLayer,
    *,
    activation: str | None = "tanh",
    time_major: bool = False,
    asymmetric: bool = False,
    target: Target = "litert",
) -> list[Result]:
    """Run `rnn` each way over `x`. Return the outputs side by side, then both states.

    A layer is (weights, recurrent, bias, state).
    """
    inputs = (x, *forward[:3], State(forward[3]), *backward[:3], State(backward[3]))
    options = _options(activation, asymmetric, time_major=time_major, merge_outputs=True)
    return run_many("BIDIRECTIONAL_SEQUENCE_RNN", inputs, [like(x)], target, options)


def svdf(
    x: Operand,
    feature_weights: Operand,
    time_weights: Operand,
    bias: Operand | None,
    state: Operand,
    *,
    rank: int = 1,
    activation: str | None = None,
    asymmetric: bool = False,
    output: Quantization | None = None,
    target: Target = "litert",
) -> list[Result]:
    """Filter `x` of shape (batch, features) across features, then across time. Return the output and `state`.

    The weights are (filters, features) and (filters, memory), and `state` is (batch, filters * memory). Each
    output sums `rank` filters. An int8 `x` needs `output`, and `time_weights` and `state` both int16 or both
    int8; as on the targets, `activation` then has no effect.
    """
    inputs = (x, feature_weights, time_weights, bias, State(state))
    return run_many(
        "SVDF", inputs, [rescaled(x, output)], target, _options(activation, asymmetric, rank=rank)
    )


def gru(
    x: Operand,
    weights: Operand,
    recurrent: Operand,
    state: Operand,
    bias: Operand | None = None,
    recurrent_bias: Operand | None = None,
    *,
    return_sequences: bool = False,
    target: Target = "luci",
) -> Result:
    """Run circle's GRU from `state` over a float `x` of shape (time, batch, features).

    `weights` (3 * units, features) and `recurrent` (3 * units, units) stack the update gate, the reset gate
    and the candidate. The result is (1, batch, units), or has every time step with `return_sequences`.
    """
    inputs = [x, weights, bias, recurrent, recurrent_bias, state]
    return run("GRU", inputs, like(x), target, return_sequences=return_sequences)


def _options(activation: str | None, asymmetric: bool, **others: Any) -> dict[str, Any]:
    return {"fused_activation_function": enum(activation), "asymmetric_quantize_inputs": asymmetric, **others}


def _exactly(count: int, name: str, items: Sequence[Any]) -> Sequence[Any]:
    if len(items) != count:
        raise ValueError(f"{name} must have {count} entries, not {len(items)}")
    return items


def _parameters(weights: Gates, recurrent: Gates, peepholes: Gates, biases: Gates) -> Gates:
    return [
        *_exactly(4, "weights", weights),
        *_exactly(4, "recurrent", recurrent),
        *_exactly(3, "peepholes", peepholes),
        *_exactly(4, "biases", biases),
    ]


def _lstm(
    op: str,
    inputs: Gates,
    state: Operand,
    cells: Operand,
    norms: Gates,
    intermediates: Sequence[Quantization | None],
    options: dict[str, Any],
    target: Target,
) -> list[Result]:
    *gates, hidden = _exactly(5, "intermediates", intermediates)
    inner = (
        [*(ResultType(np.int16, q) for q in gates), like(state, hidden)] if isinstance(state, QArray) else []
    )
    everything = [*inputs, State(state), State(cells), *_exactly(4, "norms", norms)]
    return run_many(op, everything, [like(state)], target, options, intermediates=inner)
