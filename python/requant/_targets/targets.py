"""`targets`: the table of all targets."""

from typing import TYPE_CHECKING

from requant._native import _core
from requant._targets.registry import BACKENDS, backend_class

if TYPE_CHECKING:
    import pandas as pd


def targets() -> "pd.DataFrame":
    """Return a table with a row for each target.

    `name` is what a `target` argument takes. `base` is the target that it follows wherever it does not
    differ, and is missing for the first. `runtime` is the version that defines it, and `checked` says what
    it has been held against.
    """
    import pandas as pd

    rows = [(name, *_core.describe_target(name)[:3]) for name in _core.targets()]
    rows += [(one.name, one._cpu_target, one._runtime, one._checked) for one in map(backend_class, BACKENDS)]
    return pd.DataFrame(rows, columns=["name", "base", "runtime", "checked"])
