"""A metric is identified by what it does and reads, not by its name."""

import dataclasses
import functools
import os
import subprocess
import sys
import types

import numpy as np
import pytest

from requant._sweep.identity import describe

# Each defines `metric`, whose behaviour depends on the K in its source.
SOURCES = {
    "constant": "metric = lambda a, b: a > K",
    "global": "limit = K\ndef metric(a, b): return a > limit",
    "array": "w = np.zeros(5000); w[2500] = K\ndef metric(a, b): return w[b]",
    "default": "def metric(a, b, limit=K): return a > limit",
    "closure": "metric = (lambda limit: lambda a, b: a > limit)(K)",
    "helper": "def helper(): return K\ndef metric(a, b): return [helper() for _ in a]",
    "cached": "@functools.cache\ndef helper(): return K\ndef metric(a, b): return helper()",
    "recursive": "def metric(a, b): return metric(a[1:], b) if a else K",
    "partial": "metric = functools.partial(np.isclose, atol=K)",
    "vectorized": "metric = np.vectorize(lambda a, b: K)",
    "set": "def metric(a, b): return b in {'x', 'y', 'z', K}",
    "state": "class M:\n def __call__(self, a, b): return self.k\nmetric = M(); metric.k = K",
    "method": "class M:\n @property\n def k(m): return K\n def f(m): return m.k\nmetric = M().f",
    "dataclass": "@dataclasses.dataclass\nclass M:\n k: int\n def __call__(m): return m.k\nmetric = M(K)",
    "module": "own = types.ModuleType('own'); own.k = K\ndef metric(a, b): return own.k",
}


def described(source, k):
    namespace = {"__name__": "__main__", "np": np, "functools": functools, "types": types}
    namespace["dataclasses"] = dataclasses
    exec(source.replace("K", str(k)), namespace)
    return describe(namespace["metric"])


@pytest.mark.parametrize("kind", SOURCES)
def test_a_redefined_metric_is_the_same_only_if_it_does_the_same(kind):
    source = SOURCES[kind]
    assert described(source, 1) == described("\n\n" + source, 1) != described(source, 2)


def test_another_process_describes_metrics_alike():
    script = f"import runpy; m = runpy.run_path({__file__!r})\nfor s in m['SOURCES'].values(): "
    script += "print(m['described'](s, 1))"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "PYTHONHASHSEED": "7"}
    done = subprocess.run([sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout.splitlines() == [str(described(source, 1)) for source in SOURCES.values()]
