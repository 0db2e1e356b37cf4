"""The one map function that all per-image and per-class work goes through."""

import os
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from threading import Event, Lock
from typing import Any, TypeVar

from ctxdet._utils.progress import logged
from ctxdet.errors import InputError, MissingExtraError

Item = TypeVar("Item")
Result = TypeVar("Result")

_TASKS_AHEAD_PER_THREAD = 4


@dataclass(frozen=True)
class _Workers:
    threads: int | None = None
    client: Any = None
    progress: bool = True
    abandoned: Event | None = None


_current = ContextVar("ctxdet_workers", default=_Workers())  # noqa: B039 (it is frozen)


@contextmanager
def workers(
    threads: int | None = None, *, scheduler: Any = None, progress: bool = True
) -> Iterator[None]:
    """Sets where the work inside the block runs. Results do not depend on it.

    Args:
        threads: local threads; by default one for each core.
        scheduler: a Dask client, or a scheduler's address, to run on a cluster instead.
        progress: whether to show progress bars when standard error is a terminal.
    """
    if threads is not None and threads < 1:
        raise InputError(f"threads must be at least 1, not {threads}")
    with ExitStack() as stack:
        if isinstance(scheduler, str):
            try:
                from distributed import Client
            except ImportError:
                raise MissingExtraError("Running on a cluster", "cluster") from None
            scheduler = stack.enter_context(Client(scheduler, set_as_default=False))
        stack.callback(_current.reset, _current.set(_Workers(threads, scheduler, progress)))
        yield


def core_count() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return cores or 1


def thread_count() -> int:
    """How many local threads the caller may use: 1 inside a task."""
    return _current.get().threads or core_count()


def on_cluster() -> bool:
    return _current.get().client is not None


class _BlasPin:
    """The limit is the whole process's, so the first caller sets it and the last one lifts it."""

    def __init__(self) -> None:
        self._lock, self._callers, self._limit = Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            self._callers += 1
            if self._callers == 1:
                self._limit.enter_context(
                    _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas")
                )
        try:
            yield
        finally:
            with self._lock:
                self._callers -= 1
                if self._callers == 0:
                    self._limit.close()


@lru_cache(maxsize=1)
def _thread_pools(module_count: int) -> Any:
    """Finding them takes milliseconds, so look again only after an import."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


single_threaded_blas = _BlasPin()


def single_threaded_openmp() -> AbstractContextManager[Any]:
    """This limit is the calling thread's own."""
    return _thread_pools(len(sys.modules)).select(user_api="openmp").limit(limits=1)


def stop_if_abandoned() -> None:
    """Ends a long task whose caller has left, as after Ctrl-C. Call it between steps."""
    abandoned = _current.get().abandoned
    if abandoned is not None and abandoned.is_set():
        raise CancelledError


def map_tasks(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    description: str | None = None,
    total: int | None = None,
    *,
    brief: bool = False,
) -> Iterator[Result]:
    """Yields `function(item)` for each item, in order, holding only a few results at a time.

    `function` must pickle, for clusters. A `description` turns the progress bar on. Tasks that are
    `brief` run in the calling thread, since handing one over would take longer than it does.
    """
    from tqdm import tqdm

    settings = replace(_current.get(), threads=1, client=None) if brief else _current.get()
    total = len(items) if isinstance(items, Sized) else total
    hidden = None if description and settings.progress else True  # None: unless on a terminal
    results = _results(function, items, settings)
    try:
        has_bar = hidden is None and sys.stderr.isatty()
        noted = logged(results, description, total) if description and not has_bar else results
        yield from tqdm(noted, description, total, leave=False, disable=hidden)
    finally:
        results.close()


def _results(
    function: Callable[[Item], Result], items: Iterable[Item], settings: _Workers
) -> Generator[Result, None, None]:
    if settings.client is None and (settings.threads or thread_count()) == 1:
        yield from (_run(function, item, settings.abandoned) for item in items)
        return
    with _cluster(function, settings.client) if settings.client else _threads(function) as pool:
        submit, width = pool
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(submit(item))
            if len(pending) >= _TASKS_AHEAD_PER_THREAD * width:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@contextmanager
def _threads(function: Callable[[Any], Any]) -> Iterator[tuple[Callable[[Any], Any], int]]:
    abandoned = Event()
    pool = ThreadPoolExecutor(thread_count(), "ctxdet")
    try:
        yield partial(pool.submit, _run, function, abandoned=abandoned), thread_count()
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


@contextmanager
def _cluster(
    function: Callable[[Any], Any], client: Any
) -> Iterator[tuple[Callable[[Any], Any], int]]:
    # The function holds a model. As a task's result it travels once, and outlives a lost worker.
    shared = client.submit(partial(_same, function), pure=False)
    yield (
        lambda item: client.submit(partial(_run, item=item), shared, pure=False),
        max(1, sum(client.nthreads().values())),
    )


def _same(value: Item) -> Item:
    return value


def _run(function: Callable[[Item], Result], item: Item, abandoned: Event | None = None) -> Result:
    token = _current.set(_Workers(threads=1, progress=False, abandoned=abandoned))
    try:
        with single_threaded_blas():
            return function(item)
    finally:
        _current.reset(token)
