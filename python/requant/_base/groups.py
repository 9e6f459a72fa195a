"""Disjoint sets, such as those of the tensors that share a scale."""

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

Item = TypeVar("Item", bound=Hashable)


class Groups(Generic[Item]):
    """Disjoint sets. An item is alone until it is joined to another."""

    def __init__(self) -> None:
        self._members: dict[Item, list[Item]] = {}

    def __getitem__(self, item: Item) -> list[Item]:
        """Return the members of the set that holds `item`. The first identifies the set."""
        return self._members.setdefault(item, [item])

    def join(self, items: Iterable[Item]) -> None:
        """Merge the sets that hold `items`."""
        sets = sorted({self[item][0]: self[item] for item in items}.values(), key=len, reverse=True)
        for smaller in sets[1:]:
            sets[0] += smaller
            self._members |= dict.fromkeys(smaller, sets[0])
