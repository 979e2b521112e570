"""Running functions in forked processes that can neither outlive nor crash the caller."""

import atexit
import gc
import importlib
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from multiprocessing import forkserver, resource_tracker
from multiprocessing.connection import Connection, wait
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle
import platformdirs
import psutil
import threadpoolctl

from foldrank.core.errors import RunInterruptedError, StudyError
from foldrank.core.result_types import Failure
from foldrank.core.threads import get_thread_count
from foldrank.execution.resources import ResourcePool, WorkerOptions

type Monitor = Callable[[int, float], None]
"""Called periodically with the worker's process id and the task's seconds. It ends the task by raising."""

type _Response = tuple[Any, BaseException | None]
"""The result of a task, or its error."""

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

_CONTEXT = multiprocessing.get_context("forkserver")
_PRELOAD_MODULE = "foldrank.execution.preload"
_POLL_SECONDS = 0.05
_STOP_GRACE_SECONDS = 0.3
"""A signal to the process group may reach a worker first. Its exit must not be recorded as a failure."""
_SERVER_LOST_EXIT_CODE = 255
_MAX_SOCKET_DIRECTORY_LENGTH = 70
_MAX_IDLE_BYTES = 600e6
"""A worker with more resident memory is not reused, since that would count toward the next job's limit."""

stop_event = threading.Event()
"""Setting it ends every running task, as on Ctrl-C."""
_start_lock = threading.Lock()


class WorkerError(Exception):
    """A task ended without a result, because its process crashed, was killed or exceeded a limit."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure)
        self.failure = failure

    def __str__(self) -> str:
        return self.failure.reason


@cache
def start_server(fallback_directory: Path) -> None:
    """Start the fork server in the background, if it is not running.

    Snakemake, Matplotlib and Numba are pointed to `fallback_directory` if the user's cache is not writable.
    """
    user_cache = platformdirs.user_cache_path()
    existing = next(path for path in (user_cache, *user_cache.parents) if path.exists())
    if not (existing.is_dir() and os.access(existing, os.W_OK)):
        os.environ["XDG_CACHE_HOME"] = os.environ["MPLCONFIGDIR"] = str(fallback_directory.absolute())
    _CONTEXT.set_forkserver_preload([_PRELOAD_MODULE])
    # glibc would return each freed array to the system, and the next fit would fault its pages in again.
    os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(32 << 20))
    os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(128 << 20))
    atexit.unregister(_stop_server)
    atexit.register(_stop_server)
    # The tracker removes the semaphores of killed workers, and would warn of each. It starts first because
    # starting it unblocks SIGINT.
    sys.warnoptions.append("ignore")
    try:
        resource_tracker.ensure_running()
    finally:
        sys.warnoptions.pop()
    temp_directory = tempfile.gettempdir()
    # The server inherits the mask, so it prints no traceback on Ctrl-C during its imports.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        if len(os.fsencode(temp_directory)) > _MAX_SOCKET_DIRECTORY_LENGTH:
            tempfile.tempdir = "/tmp"
        forkserver.ensure_running()
    finally:
        tempfile.tempdir = temp_directory
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _stop_server() -> None:
    """End the fork server, which would otherwise finish its imports and keep the caller's pipes open."""
    for child in psutil.Process().children():
        with suppress(psutil.Error):
            if _PRELOAD_MODULE in " ".join(child.cmdline()):
                child.kill()


def add_import_path(directory: Path) -> None:
    """Make the user's modules in `directory` importable."""
    if str(directory) not in sys.path:
        sys.path.insert(0, str(directory))
    # Python validates bytecode by size and whole seconds, so a quick edit could run the old code.
    sys.dont_write_bytecode = True


@contextmanager
def open_thread_pool(thread_count: int | None = None) -> Iterator[ThreadPoolExecutor]:
    """Yield threads that wait for workers, one per core by default. An exception in the block ends their tasks."""
    with ThreadPoolExecutor(thread_count or os.process_cpu_count()) as executor:
        try:
            yield executor
        except BaseException:
            stop_event.set()
            executor.shutdown(cancel_futures=True)
            stop_event.clear()
            raise


class WorkerPool:
    """Runs tasks in worker processes, which import the user's modules from `import_directory`.

    A new process spends longer on page faults and lazy imports than a small job on its fits, so the tasks that run
    none of the user's code share their workers. The first worker calls `start_server(fallback_directory)`.
    """

    def __init__(self, import_directory: Path, fallback_directory: Path) -> None:
        self._import_directory, self._fallback_directory = import_directory, fallback_directory
        self.resources = ResourcePool()
        self._idle_workers: list[_Worker] = []

    def run_task[T](
        self,
        task: Callable[[], T],
        options: WorkerOptions,
        monitor: Monitor | None = None,
        log_path: Path = Path(os.devnull),
        initializer: Callable[[], None] | None = None,
    ) -> T:
        """Run `task` in a worker process, and return its result.

        Parameters
        ----------
        task : callable
            Any function that cloudpickle can serialise.
        options : WorkerOptions
            The worker that it needs.
        monitor : Monitor, optional
            Called in this process while the worker runs.
        log_path : Path
            The file to which the worker's standard output and error are appended.
        initializer : callable, optional
            Called in the worker before `task` is unpickled, which may import the user's modules.

        Raises
        ------
        WorkerError
            If the worker crashes, is killed or runs out of memory.
        RunInterruptedError
            If `stop_event` is set.
        """
        with self.resources.reserve_units(options) as environment, ExitStack() as cleanup:
            worker = cleanup.enter_context(closing(self._acquire_worker(options.is_shared, environment)))
            result, error = worker.send_request((cloudpickle.dumps(task), log_path, initializer), monitor)
            if error is not None:
                raise error
            if options.is_shared and worker.is_reusable():
                cleanup.pop_all()
                self._idle_workers.append(worker)
            return result

    def _acquire_worker(self, is_shared: bool, environment: dict[str, str]) -> _Worker:
        with _start_lock:
            if stop_event.is_set():
                raise RunInterruptedError
            if is_shared and self._idle_workers and (worker := self._idle_workers.pop()).is_reusable():
                return worker
            start_server(self._fallback_directory)
            # The caller may have set variables since the server started.
            return _Worker(self._import_directory, os.environ | environment)

    def close(self) -> None:
        """End the idle workers."""
        while self._idle_workers:
            self._idle_workers.pop().close()


class _Worker:
    def __init__(self, import_directory: Path, environment: Mapping[str, str]) -> None:
        self._connection, remote = _CONTEXT.Pipe()
        self._process = _CONTEXT.Process(target=_serve_requests, args=(remote, import_directory, environment))
        try:
            with _hide_main_module(), remote:
                self._process.start()
        except EOFError, ConnectionError:
            is_stopping = stop_event.wait(_STOP_GRACE_SECONDS)
            raise (RunInterruptedError if is_stopping else OSError("the fork server exited")) from None

    def is_reusable(self) -> bool:
        with suppress(psutil.Error):
            return self._process.is_alive() and psutil.Process(self._process.pid).memory_info().rss < _MAX_IDLE_BYTES
        return False

    def send_request(self, request: object, monitor: Monitor | None) -> _Response:
        with suppress(EOFError, ConnectionError):
            self._connection.send(request)
            start_time = time.monotonic()
            while not wait([self._connection, self._process.sentinel], _POLL_SECONDS):
                if stop_event.is_set():
                    raise RunInterruptedError
                if monitor:
                    monitor(self._process.pid or 0, time.monotonic() - start_time)
            if self._connection.poll():
                return self._connection.recv()
        self._process.join()
        is_stopping = stop_event.wait(_STOP_GRACE_SECONDS)
        raise RunInterruptedError if is_stopping else WorkerError(_describe_exit(self._process.exitcode or 0))

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._process.close()
        self._connection.close()


def _describe_exit(exit_code: int) -> Failure:
    if exit_code == _SERVER_LOST_EXIT_CODE or -exit_code in STOP_SIGNALS:
        return Failure("the process was stopped by an external signal", environmental=True)
    if exit_code >= 0:
        return Failure(f"the process exited with code {exit_code}")
    if (number := signal.Signals(-exit_code)) in (signal.SIGKILL, signal.SIGXCPU):
        return Failure(f"the process was killed ({number.name}), possibly out of memory", environmental=True)
    return Failure(f"the process crashed ({number.name})")


@contextmanager
def _hide_main_module() -> Iterator[None]:
    """Prevent multiprocessing from running the caller's script again in the worker."""
    main_module = sys.modules["__main__"]
    sys.modules["__main__"] = ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = main_module


def _serve_requests(connection: Connection, import_directory: Path, environment: Mapping[str, str]) -> None:
    gc.freeze()  # otherwise the collector would copy every page that is shared with the server
    _watchdog = _start_watchdog()
    # A prompt on the terminal then fails, instead of suspending this background process until its timeout.
    for number in (signal.SIGTTIN, signal.SIGTTOU):
        signal.signal(number, signal.SIG_IGN)
    importlib.import_module(_PRELOAD_MODULE)
    os.environ.update(environment, MPLBACKEND="agg")
    if get_thread_count() > 1:
        threadpoolctl.threadpool_limits(get_thread_count())  # the libraries that are loaded already
    add_import_path(import_directory)
    # Line buffering keeps the log complete after a crash.
    sys.stdout = open(1, "w", buffering=1, errors="replace", closefd=False)  # noqa: SIM115
    with suppress(EOFError, ConnectionError):
        while True:
            response = _execute_task(*connection.recv())
            with suppress(OSError):
                sys.stdout.flush()
                sys.stderr.flush()
            connection.send(response)


def _execute_task(task: bytes, log_path: Path, initializer: Callable[[], None] | None) -> _Response:
    try:
        log_path.parent.mkdir(parents=True, exist_ok=True)
        with log_path.open("ab") as log:
            os.dup2(log.fileno(), 1)
            os.dup2(log.fileno(), 2)
        if initializer:
            initializer()
        return pickle.loads(task)(), None
    except MemoryError:
        return None, WorkerError(Failure("ran out of memory", transient=True))
    except (StudyError, OSError) as error:
        # The main process must not import a library to unpickle its subclass of OSError.
        is_portable = type(error) is StudyError or type(error).__module__ == "builtins"
        return None, error if is_portable else OSError(str(error))
    except Exception:
        traceback.print_exc()
        return None, RuntimeError(traceback.format_exc())


def _start_watchdog() -> subprocess.Popen[bytes]:
    """Start a shell that kills this process group when the caller closes the process or dies.

    A thread would not work, because compiled code can hold the GIL indefinitely.
    """
    os.setpgid(0, 0)
    parent = multiprocessing.parent_process()
    assert parent is not None
    command = ["/bin/sh", "-c", "read _; kill -9 0"]
    return subprocess.Popen(command, stdin=parent.sentinel, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
