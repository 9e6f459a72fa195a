"""What a target's table of operators offers the quantizer. Its bugs and refusals are found by `vetting`."""

from requant._model import Model
from requant._targets import coverage
from requant._targets.diagnostics import evidence
from requant._targets.registry import Target, derives_from, format_read_by


def default_format(target: Target | None, model: Model) -> str:
    """Return the format that `target` reads or, without a target, that of `model`."""
    return model.format if target is None else format_read_by(target)


def reads_blocks(runtime: str, format: str) -> bool:
    """Whether layers can have a scale for each block of weights. The table has no column for that."""
    return format == "tflite" and "blockwise-weights" not in evidence(runtime)


def computes_shapes(runtime: str) -> bool:
    """Whether RESHAPE takes a shape that is not a constant input."""
    return "computed-shape" not in evidence(runtime)


def has_groups(runtime: str) -> bool:
    """Whether a runtime has grouped convolutions in any type."""
    return "no-groups" not in evidence(runtime)


def has_slow_int16(runtime: str) -> bool:
    """Whether a runtime has optimized dynamic layers, but leaves those in int16 to reference kernels."""
    return derives_from(runtime, "builtin")


def has_kernel(
    runtime: str, op: str, type: str, partner: str | None = None, per_channel: bool = False
) -> bool:
    """Whether a runtime has `op` on `type`.

    `partner` is the type of a layer's weights, or of QUANTIZE's output. By default it is `type`.
    """
    return any(
        type in row.types[runtime]
        and (
            not row.partner
            or ((partner or type) in row.partner_types and row.per_channel in (None, per_channel))
        )
        for row in coverage.rows().get(op, ())
    )
