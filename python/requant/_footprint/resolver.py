"""The lines of C++ that register a model's operators with TFLite Micro's `MicroMutableOpResolver`."""

from collections.abc import Iterable

from requant._model.c_writer import comment
from requant._targets.coverage import rows

# The methods that are not named by capitalizing the operator's words, and those of custom operators.
_METHODS = {
    "BATCH_MATMUL": "BatchMatMul",
    "CIRCULAR_BUFFER": "CircularBuffer",
    "CUMSUM": "CumSum",
    "PADV2": "PadV2",
    "TFLM_DECODE": "Decode",
    "TFLite_Detection_PostProcess": "DetectionPostprocess",
    "UNIDIRECTIONAL_SEQUENCE_LSTM": "UnidirectionalSequenceLSTM",
    "ethos-u": "EthosU",
}
_SIGNAL_OPERATORS = """Delay Energy FftAutoScale FilterBank FilterBankLog FilterBankSpectralSubtraction
    FilterBankSquareRoot Framer Irfft OverlapAdd PCAN Rfft Stacker Window"""
_METHODS |= {f"Signal{name}": name for name in _SIGNAL_OPERATORS.split()}


def method_of(op: str) -> str | None:
    """Return the resolver's method that adds `op`, or None if the runtime has no kernel for it."""
    if op in _METHODS:
        return f"Add{_METHODS[op]}"
    if any(row.types["tflm"] for row in rows().get(op, ())):
        return "Add" + op.title().replace("_", "")
    return None


def resolver_code(operators: Iterable[str]) -> str:
    """Return a resolver's declaration, and a line for each operator."""
    lines = [
        f"resolver.{method}();" if (method := method_of(op)) else comment(f"{op} needs a kernel of your own")
        for op in operators
    ]
    return "\n".join([f"tflite::MicroMutableOpResolver<{max(len(lines), 1)}> resolver;", *lines])
