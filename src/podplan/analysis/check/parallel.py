"""Runs many independent trials, on all cores where that pays. The results are the same on any number of cores."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

Target = TypeVar("Target")
Result = TypeVar("Result")

_WORTH_SHARING_SECONDS = 2.0
"""A worker copies much of the cluster as it reads it, and begins with none of the other trials' caches."""
_BATCHES_PER_CORE = 16

_work: list[Callable[[int], Any]] = []
"""Set in each worker, which inherits the cluster from its parent rather than having it sent."""


def _run_in_worker(number: int) -> Any:
    return _work[-1](number)


def _start_worker(work: Callable[[int], Any]) -> None:
    _work.append(work)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    import multiprocessing

    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _on_workers(work: Callable[[int], Result], numbers: range, workers: int) -> Iterator[Result]:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _start_worker, (work,))
    try:
        # The workers inherit this mask, so Ctrl-C is for the parent alone.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            results = pool.map(_run_in_worker, numbers, chunksize=max(len(numbers) // (workers * _BATCHES_PER_CORE), 1))
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield from results
    finally:
        pool.shutdown(wait=not isinstance(sys.exception(), KeyboardInterrupt | SystemExit), cancel_futures=True)


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def results_of(trial: Callable[[Target], Result], targets: Sequence[Target], jobs: int) -> Iterator[Result]:
    """Yield each target's result, in order. Workers are started once the work left outweighs their cost."""
    began = time.process_time()
    for done, target in enumerate(targets):
        left = len(targets) - done
        spent = time.process_time() - began  # the first trials fill the caches, so a few are no guide to the rest
        slow = done and min(spent, spent / done * left) >= _WORTH_SHARING_SECONDS
        # A process with threads cannot be forked safely, and Windows cannot fork at all.
        if slow and min(jobs, left) > 1 and hasattr(os, "fork") and threading.active_count() == 1:
            yield from _on_workers(lambda index: trial(targets[index]), range(done, len(targets)), min(jobs, left))
            return
        yield trial(target)
