"""Loads one Python handler and answers calls on descriptor 3.

Usage: start.py FILE FUNCTION CONCURRENCY DEPS. The frames are those of the Go
package wire. A spare starts with no arguments, and gets them in its first frame.
A failure to load is printed and ends the process. Every cold call waits for this
start-up, so modules that only some handlers need are imported late.
"""

from __future__ import annotations

import _thread
import faulthandler
import importlib
import os
import struct
import sys
import time
from select import POLLIN, poll, select

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable, Iterator
    from types import ModuleType
    from typing import Any

HEADER = struct.Struct(">BBHIII")
READY, CALL, CANCEL, RESULT, ERROR = 1, 2, 3, 4, 5
PING, PONG, START_BY, DECLINED = 9, 10, 11, 12
SOCKET = 3
SIGQUIT = 3
CO_COROUTINE = 0x80
RUNTIME = os.path.dirname(__file__)

send_lock = _thread.allocate_lock()
standard: dict[str, ModuleType] = {}


def late(name: str) -> Any:
    """Returns a standard module, even if the user has a module of that name."""
    if name not in standard:
        standard[name] = importlib.import_module(name)
    return standard[name]


def part(name: str) -> Any:
    """Imports another module of the shim, under a name that no user's module has."""
    package = type(sys)("_sless")
    package.__path__ = [RUNTIME]
    sys.modules.setdefault("_sless", package)
    sys.modules.setdefault("_sless.shim", sys.modules[__name__])
    return importlib.import_module(f"_sless.{name}")


if TYPE_CHECKING:
    from . import imports, loader, output, stopping, values
else:
    values, imports, loader = part("values"), part("imports"), part("loader")
    output, stopping = part("output"), part("stopping")
flush_output = output.flush


class Request(dict[str, object]):
    """The HTTP request. Its fields read as attributes and as keys."""

    def __getattr__(self, name: str) -> object:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class Context:
    """The handler's second argument."""

    def __init__(self, request_id: str, meta: bytes, body: bytes) -> None:
        self.request_id = request_id
        self._meta = meta
        self._body = body

    @property
    def request(self) -> Request | None:
        """The HTTP request, or None if the call did not come through a URL."""
        fields = values.parse(self._meta).get("request")
        return None if fields is None else Request(fields, body=self._body)

    @property
    def traceparent(self) -> str | None:
        """The W3C trace context of the call."""
        found: str | None = values.parse(self._meta).get("traceparent")
        return found

    def get_remaining_time_in_millis(self) -> int:
        """How long the call has before it times out."""
        return max(0, int(values.parse(self._meta)["deadline"] - time.time() * 1000))


def read_frames() -> Iterator[tuple[int, int, int, bytes, bytes, bytes]]:
    """Gives the kind, flag, call, tag, meta and body of each frame. The process ends when the socket does."""
    waiter = poll()
    waiter.register(SOCKET, POLLIN)

    def fill(start: bytes, size: int) -> bytes:
        parts, size = [start], size - len(start)
        while size > 0:
            # A read that blocks would also be woken each time an answer is taken.
            # SIGTERM often follows an answer. If it comes just as the wait begins, Python notices only once that ends.
            if not waiter.poll(250):
                waiter.poll()
            parts.append(os.read(SOCKET, 1 << 16) or os._exit(0))
            size -= len(parts[-1])
        return b"".join(parts)

    data = b""
    while True:
        if not data and waiter.poll(250):  # the usual case, in which fill would cost as much as the rest of a call
            data = os.read(SOCKET, 1 << 16)
        if len(data) < HEADER.size:
            data = fill(data, HEADER.size)
        kind, flag, tag_size, call, meta_size, body_size = HEADER.unpack_from(data)
        meta_at = HEADER.size + tag_size
        body_at = meta_at + meta_size
        end = body_at + body_size
        if len(data) < end:
            data = fill(data, end)
        tag, meta, body, data = data[HEADER.size : meta_at], data[meta_at:body_at], data[body_at:end], data[end:]
        yield kind, flag, call, tag, meta, body


def send_frames(frames: bytes) -> None:
    with send_lock:
        output.write_all(SOCKET, frames)


def failure_frame(call: int, error: BaseException) -> bytes:
    meta = values.encode_error(error)
    return HEADER.pack(ERROR, 0, 0, call, len(meta), 0) + meta


def announce(flag: int = 0, event_loop: bool = False, stop: Callable[[], object] = stopping.exit_with_hooks) -> None:
    """Tells the supervisor that the handler has loaded. stop is called at SIGTERM."""
    stopping.on_sigterm(stop)
    flush_output()
    output.Serial.request_id = None
    traits = values.dump({"eventLoop": event_loop, "slowLoad": loader.Load.was_slow, "forked": loader.Load.fork > 0})
    send_frames(HEADER.pack(READY, flag, 0, 0, len(traits), 0) + traits)


def loop_of_import() -> Any:
    """Returns the event loop on which the user's module may have opened its pools, or None."""
    if not hasattr(sys.modules.get("asyncio"), "get_event_loop"):
        return None
    with late("warnings").catch_warnings(action="ignore"):
        try:
            loop = late("asyncio").get_event_loop()
        except RuntimeError:
            return None
    return None if loop.is_closed() or loop.is_running() else loop


class Runner:
    """Runs calls: on the main thread if they come one at a time, else on a pool of threads."""

    def __init__(self, handler: loader.Handler, concurrency: int, once: bool) -> None:
        self.handler = handler
        # In a job or a step, these are the threads that the call need not wait for.
        self.earlier_threads = stopping.threads() if once else None
        self.concurrency = concurrency
        self.begin_call = output.begin_serial_call if concurrency == 1 else output.current_id.set
        self.first_loop = loop_of_import()
        self.loop: Any = None
        self.loop_lock = _thread.allocate_lock()

    def wait(self, awaitable: Awaitable[object]) -> object:
        """Awaits on a loop that is kept, so that a module's async pools work across calls."""
        asyncio = late("asyncio")
        with self.loop_lock:
            if self.loop is None:
                self.loop = self.first_loop or asyncio.new_event_loop()
                if self.concurrency > 1:
                    _thread.start_new_thread(self.run_loop, ())
        if self.concurrency == 1:
            return self.loop.run_until_complete(awaitable)

        async def as_coroutine() -> object:
            return await awaitable

        return asyncio.run_coroutine_threadsafe(as_coroutine(), self.loop).result()

    def run_loop(self) -> None:
        try:
            self.loop.run_forever()
        except SystemExit as error:
            exit_now(error)

    def answer(self, flag: int, call: int, request_id: str, meta: bytes, body: bytes) -> bytes:
        self.begin_call(request_id)
        try:
            result = self.handler.call(flag, request_id, meta, body)
            if type(result) is not dict and hasattr(type(result), "__await__"):
                result = self.wait(result)
            if self.earlier_threads is not None:
                stopping.finish_threads(self.earlier_threads)
            form, data = self.handler.encode(result)
        except SystemExit as error:
            exit_now(error)
        except BaseException as error:  # noqa: BLE001 - whatever a handler raises is its call's failure
            reply = failure_frame(call, error)
        else:
            reply = HEADER.pack(RESULT, form, 0, call, 0, len(data)) + data
        flush_output()
        return reply

    def serve(self) -> None:
        threads = part("threads").Threads(self.answer, self.concurrency) if self.concurrency > 1 else None
        announce()
        for kind, flag, call, tag, meta, body in read_frames():
            if kind != CALL:  # Python code cannot be cancelled safely from outside
                continue
            if threads:
                threads.put((flag, call, tag.decode(), meta, body))
            else:
                send_frames(self.answer(flag, call, tag.decode(), meta, body))


def exit_now(error: SystemExit) -> None:
    """Ends the process as sys.exit asked, without waiting for other threads."""
    flush_output()
    if isinstance(error.code, int | None):
        os._exit(error.code or 0)
    print(error.code, file=sys.stderr)
    os._exit(1)


def prepare(root: str, file: str, function: str, concurrency: int) -> Callable[[], None]:
    """Loads the handler, and returns what serves it."""
    once = os.environ.pop("SLESS_ONCE", None) is not None
    if os.environ.get("SLESS_HANDLER_TYPE") == "http":
        app = loader.load(root, file, function)
        serve: Callable[[], None] = part("web").prepare(app, concurrency)
        return serve
    handler = loader.load_handler(root, file, function, Context)
    if concurrency > 1 and getattr(getattr(handler.function, "__code__", None), "co_flags", 0) & CO_COROUTINE:
        serve = part("coroutines").Runner(handler).serve
        return serve
    return Runner(handler, concurrency, once).serve


def warm_up() -> None:
    """Does what the load of most handlers would: it imports json, and has Python set up its compiler."""
    late("json")
    compile("", "", "exec")


def read_load() -> Any:
    *_, meta, _ = next(read_frames())
    return values.parse(meta)


def await_arguments() -> list[str]:
    """Waits, as a spare, to be given a handler. Nothing follows that frame until the handler has loaded."""
    if not select([SOCKET], [], [], 0.1)[0]:  # there is time
        warm_up()
    given = read_load()
    if given.get("forks"):
        loader.Load.fork = part("parent").fork_steps()
    if loader.Load.fork > 1:
        given = read_load()
    os.environ.update(entry.split("=", 1) for entry in given["env"])
    os.chdir(given["dir"])
    arguments: list[str] = given["args"]
    return arguments


def main() -> None:
    file, function, concurrency, deps = sys.argv[1:] or await_arguments()
    del sys.argv[1:]
    os.set_inheritable(SOCKET, False)
    faulthandler.enable()
    faulthandler.register(SIGQUIT, all_threads=False)
    output.label_stream(sys.stdout)
    output.label_stream(sys.stderr)
    root = os.getcwd()
    if os.environ.pop("SLESS_PRELOAD", None):
        imports.Code.loader = part("preload").PausingLoader
    imports.set_path(root, file, deps)
    try:
        serve = prepare(root, file, function, int(concurrency))
    except SystemExit as error:
        exit_now(error)
    except BaseException as error:  # noqa: BLE001 - printed for the status, whatever it is
        print(loader.explain(error, root), file=sys.stderr)
        os._exit(1)
    serve()


if __name__ == "__main__":
    main()
