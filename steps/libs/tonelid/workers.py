"""Work on every core: in processes where possible, since the F0 tracker and KenLM hold the interpreter's lock."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from tonelid.errors import TonelidError

Item = TypeVar("Item")
Result = TypeVar("Result")

_BATCHES_AHEAD = 4  # for each worker, so that one long file does not leave the others idle
_inherited: list[Any] = []  # in a forked worker: its task, which holds a loaded model and cannot be pickled


@contextmanager
def worker_pool(count: int, start_method: str, task: object = None) -> Iterator[Executor]:
    """Ctrl-C ends the workers at once and quietly, and so does the death of this process."""
    pool = ProcessPoolExecutor(count, multiprocessing.get_context(start_method), _start_worker, (task,))
    try:
        yield pool
    except BrokenProcessPool:
        raise TonelidError("a worker process was killed, perhaps for lack of memory") from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start_worker(task: object) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    _inherited[:] = [task]
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def in_order(
    task: Callable[[Item], Result], items: Iterable[Item], workers: int, *, may_fork: bool, batch: int = 1
) -> Iterator[Result]:
    """Like `map`, on several cores, and never far ahead of its reader."""
    if workers < 2:
        yield from map(task, items)
        return
    from threadpoolctl import threadpool_limits  # every stage imports this module

    with threadpool_limits(1), ExitStack() as stack:
        work: Callable[[list[Item]], list[Result]]
        if may_fork and _forking_is_safe():
            pool, work = stack.enter_context(worker_pool(workers, "fork", task)), _each_as_inherited
        else:  # not spawned processes: each would load the model, and run an unguarded script again
            pool, work = ThreadPoolExecutor(workers), partial(_each, task)
            stack.callback(pool.shutdown, cancel_futures=True)
        remaining, started = iter(items), deque[Future[list[Result]]]()
        while some := list(islice(remaining, batch)):
            started.append(pool.submit(work, some))
            while started and (len(started) >= _BATCHES_AHEAD * workers or started[0].done()):
                yield from started.popleft().result()
        while started:
            yield from started.popleft().result()


def _forking_is_safe() -> bool:
    """Another thread, as in a notebook, may hold a lock that the child would wait on for ever."""
    alone = threading.active_count() == 1 and not multiprocessing.current_process().daemon
    return hasattr(os, "fork") and alone and sys.platform != "darwin"  # macOS system libraries may start threads


def _each(task: Callable[[Item], Result], items: list[Item]) -> list[Result]:
    return list(map(task, items))


def _each_as_inherited(items: list[Any]) -> list[Any]:
    return _each(_inherited[0], items)
