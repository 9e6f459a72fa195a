from typing import Any

from numpy.typing import NDArray

from requant._core import Interpreter

def compare(
    reference: Interpreter,
    reference_inputs: tuple[NDArray[Any], ...],
    candidate: Interpreter,
    candidate_inputs: tuple[NDArray[Any], ...],
    first: int,
    pairs: tuple[tuple[Any, ...], ...],
    /,
) -> tuple[list[NDArray[Any]], list[NDArray[Any]]]: ...
