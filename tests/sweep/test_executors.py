"""Any executor gives the local table, and gets the models and data once for each worker."""

import json
import multiprocessing
import os
import pickle
import threading
import warnings
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace

import pandas as pd
import pytest

import requant as rq
from requant._runtime.instance import Instance
from requant._sweep import workers
from requant._sweep.workers import connect
from support.searching import GRID, ROWS, Witness, digits, sweep, watch_quantize

LARGE = {**GRID, "equalize": [False, True], "bias_correction": [False, True]}


def assert_is_local(table, grid=GRID):
    pd.testing.assert_frame_equal(table, sweep(grid=grid), check_exact=True)


def journaled(path):
    return [json.loads(line)["key"] for line in path.read_text().splitlines()]


def processes(count, **options):
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), **options)


def test_threads_take_a_core_each_and_keep_their_warnings_apart(monkeypatch):
    counts, start = [], Instance.__init__

    def noting(net, model, *arguments, **options):
        start(net, model, *arguments, **options)
        if threading.current_thread() is not threading.main_thread():
            counts.append(net.threads)
            warnings.warn(model.inputs[0].type, stacklevel=1)

    monkeypatch.setattr(Instance, "__init__", noting)
    with ThreadPoolExecutor(3) as executor, pytest.warns(UserWarning, match="24 of 24"):
        before = list(warnings.filters), warnings.showwarning
        table = sweep(executor=executor, grid=LARGE)
        assert (warnings.filters, warnings.showwarning) == before
    assert counts == [1] * 24
    assert list(table["warnings"]) == list(table["activations"])
    pd.testing.assert_frame_equal(table.drop(columns="warnings"), sweep(grid=LARGE).drop(columns="warnings"))


def test_an_interrupt_cancels_what_has_not_started(monkeypatch, tmp_path):
    released = threading.Event()
    calls = watch_quantize(monkeypatch, lambda count: count == 1 or released.wait(30))

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("requant._sweep.journal.Journal.append", interrupt)
    with ThreadPoolExecutor(1) as executor:
        with pytest.raises(KeyboardInterrupt):
            sweep(executor=executor, journal=tmp_path / "sweep.jsonl")
        released.set()
    assert len(calls) <= 2


def test_processes_get_the_job_once_each(tmp_path):
    witness = Witness(tmp_path)
    with processes(2) as executor:
        assert_is_local(sweep(executor=executor, metric=witness, grid=LARGE), LARGE)
        with pytest.raises(TypeError, match="top level of a module"):
            sweep(executor=executor, metric=lambda outputs, labels: labels)
        pd.testing.assert_frame_equal(rq.sensitivity(*digits(), executor=executor), rq.sensitivity(*digits()))
    assert len(witness.noted("scorings")) == 24
    assert sorted(witness.noted("arrivals")) == sorted(set(witness.noted("scorings")))


def test_rows_lost_with_a_process_are_made_again(tmp_path):
    journal, witness = tmp_path / "sweep.jsonl", Witness(tmp_path, fatal=True)
    with processes(1) as executor:
        table = sweep(executor=executor, metric=witness, journal=journal)
    assert table["error"][0] is None and table["error"][1:].str.startswith("BrokenProcessPool").all()
    assert len(journaled(journal)) == 1
    assert_is_local(sweep(metric=witness, journal=journal))
    assert len(journaled(journal)) == ROWS


def test_a_row_names_its_workers_instruction_set(tmp_path, monkeypatch):
    journal = tmp_path / "sweep.jsonl"
    monkeypatch.setenv("REQUANT_ISA", "ref")
    with processes(1) as executor:
        executor.submit(os.getpid).result()
        monkeypatch.setenv("REQUANT_ISA", "scalar")
        for _ in range(2):
            sweep(executor=executor, journal=journal, grid={})
    sweep(journal=journal, grid={})
    assert [(key["float_isa"], key["isa"]) for key in journaled(journal)] == [
        ("scalar", "ref"),
        ("scalar", "scalar"),
    ]


class Distant(Executor):
    """One worker that shares no memory or files with the caller. `sizes` has the bytes of each task."""

    def __init__(self):
        self.sizes, self._thread = [], ThreadPoolExecutor(1)

    def submit(self, function, /, *arguments) -> Future:
        task, parcel, item = arguments
        abroad = replace(parcel, name=f"far {parcel.name}", path=parcel.path and parcel.path / "absent")
        sent = pickle.dumps((task, abroad, item))
        self.sizes.append(len(sent))
        return self._thread.submit(function, *pickle.loads(sent))

    def shutdown(self, wait=True, **_):
        self._thread.shutdown(wait)


def test_a_worker_on_another_machine_asks_for_the_job_once(monkeypatch):
    monkeypatch.setattr(workers, "_opened", {})
    with Distant() as executor:
        assert_is_local(sweep(executor=executor))
    assert sum(size > 10_000 for size in executor.sizes) == 1


def test_a_worker_with_another_requant_makes_no_rows(tmp_path, monkeypatch):
    journal = tmp_path / "sweep.jsonl"
    monkeypatch.setattr("requant._base.version.__version__", "0.0.1")
    with processes(1) as executor:
        table = sweep(executor=executor, journal=journal)
    assert table["error"].str.contains("needs 0.0.1").all() and not journaled(journal)


@pytest.fixture(scope="module")
def cluster():
    import psutil
    from distributed import LocalCluster

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",  # where the scheduler's health checks are served
        scheduler_kwargs={"dashboard": False},
        silence_logs=50,
    ) as cluster:
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [s for process in family for s in process.net_connections() if s.status == "LISTEN"]
        assert {s.laddr.ip for s in sockets} == {"127.0.0.1"}
        yield cluster


@pytest.mark.parametrize("fatal", [False, True], ids=["whole", "a worker killed"])
def test_a_dask_cluster_gives_the_local_table(cluster, tmp_path, fatal):
    journal, witness = tmp_path / "sweep.jsonl", Witness(tmp_path, fatal)
    grid = {**LARGE, "overrides": {digits()[0].nodes[-1]: "float"}, "target": rq.Hexagon(min_nodes=100)}
    with connect(cluster.scheduler_address) as client:
        table = sweep(executor=client, metric=witness, grid=grid, journal=journal)
    assert_is_local(table, grid)
    assert (tmp_path / "killed").exists() == fatal
    assert len(journaled(journal)) == 24
    arrivals = witness.noted("arrivals")
    assert len(arrivals) == len(set(arrivals)) and len(set(witness.noted("scorings"))) >= 2
