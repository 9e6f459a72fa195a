from typing import Any

def hexagon_backend(
    device: tuple[Any, ...] | None,
    versions: bytes,
    max_partitions: int,
    min_nodes: int,
    avoid_hazards: bool,
    keep_listings: bool,
    /,
) -> object: ...
def hexagon_placement(
    backend: object, /
) -> (
    tuple[
        list[tuple[int, str | None, str | None]],
        list[tuple[list[int], list[int], list[dict[str, Any]], list[dict[str, Any]]]],
    ]
    | None
): ...
