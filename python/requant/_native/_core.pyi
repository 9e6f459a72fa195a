from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

@final
class Interpreter:
    def __new__(
        cls,
        subgraphs: tuple[Any, ...],
        target: str,
        threads: int,
        max_memory: int,
        backend: object,
        surveys: bool = False,
        /,
    ) -> Self: ...
    def prepare(
        self, subgraph: int, types_and_shapes: tuple[tuple[str, tuple[int, ...]], ...], /
    ) -> list[tuple[int, ...] | None]: ...
    def survey(self, has_placeholders: bytes, /) -> list[tuple[str | None, bool, int, int, int, str]]: ...
    def are_as_declared(self, inputs: tuple[Any, ...], /) -> bool: ...
    def invoke(self, subgraph: int, inputs: tuple[NDArray[Any], ...], keep_tensors: bool, /) -> list[Any]: ...
    def predict(
        self, subgraph: int, inputs: tuple[NDArray[Any], ...], first: int, stream: bool, /
    ) -> list[NDArray[Any]]: ...
    def profile(
        self, subgraph: int, inputs: tuple[NDArray[Any], ...], runs: int, /
    ) -> tuple[list[str], NDArray[np.float64]]: ...
    def reset(self, resources_too: bool, /) -> None: ...

def dtypes() -> list[str]: ...
def operators() -> list[tuple[str, list[str]]]: ...
def targets() -> list[str]: ...
def describe_target(name: str, /) -> tuple[str | None, str, str, list[tuple[str, str]]]: ...
def diagnostics() -> list[tuple[str, str, str | None, str | None, str | None, str, str | None]]: ...
def sum_headroom(target: str, dtype: str, subtracts: bool, /) -> int: ...
def sums_in_64_bits(target: str, op: str, weights: str, bias: str | None, option: str, /) -> bool: ...
def coverage() -> list[tuple[str, int, int, list[str], int, list[list[str]]]]: ...
def best_isa(cap: str, /) -> str: ...
def fail_allocation(n: int, /) -> int: ...
def live_allocations() -> int: ...
def make_multiplier(real: float, /) -> tuple[int, int]: ...
def rescale(
    values: NDArray[np.int64], factors: NDArray[np.float64], rounding: int, /
) -> NDArray[np.int32]: ...
def activation_range(
    name: str, type: str, scale: float, zero_point: int, target: str, /
) -> tuple[int, int]: ...
def compare(
    reference: tuple[Interpreter, int, tuple[NDArray[Any], ...]],
    candidate: tuple[Interpreter, int, tuple[NDArray[Any], ...]],
    first: int,
    pairs: tuple[tuple[Any, ...], ...],
    /,
) -> tuple[list[NDArray[Any]], list[NDArray[Any]]]: ...
def calibrate(
    interpreter: Interpreter,
    subgraph: int,
    inputs: tuple[NDArray[Any], ...],
    first: int,
    tensors: NDArray[np.int32],
    channels: NDArray[np.float32],
    histograms: NDArray[np.uint64],
    /,
) -> None: ...
def hexagon_backend(
    device: tuple[Any, ...] | None,
    versions: bytes,
    max_partitions: int,
    min_nodes: int,
    avoid_hazards: bool,
    max_batch_size: int,
    debug_level: int,
    powersave_level: int,
    keep_listings: bool,
    /,
) -> object: ...
def hexagon_placement(
    backend: object, surveys: bool = False, /
) -> (
    tuple[
        list[tuple[int, str | None, str | None]],
        list[tuple[list[int], list[int], list[dict[str, Any]], list[dict[str, Any]]]],
    ]
    | None
): ...
