"""Finds the handler in the user's code, and calls it."""

from __future__ import annotations

import os
import sys
from time import process_time

from .imports import advice, import_file
from .output import note_call
from .shim import late, part
from .values import encode, format_trace, parse

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from .shim import Context

    # Returns the flag and the body of a result frame.
    Encoder = Callable[[object], tuple[int, bytes]]

EVENT_IN_META = 1


class Load:
    """Times the import of the handler's file in seconds of CPU, which do not depend on how busy the machine is."""

    SLOW = 0.05
    began = 0.0
    was_slow = False
    # This process's number among its parent's children, or 0 if it has not been forked.
    fork = 0

    @staticmethod
    def is_slow() -> bool:
        return process_time() - Load.began > Load.SLOW


def load(root: str, file: str, function: str) -> Callable[..., Any]:
    Load.began = process_time()
    module = import_file(root, file)
    Load.was_slow = Load.is_slow()
    if preload := sys.modules.get("_sless.preload"):  # the code may have nothing but imports
        preload.pause()
    found: object = module
    for name in function.split("."):
        found = getattr(found, name, None)
    if callable(found):
        return found
    defined = [
        name
        for name, value in vars(module).items()
        if callable(value) and (getattr(value, "__module__", None) == module.__name__ or name in ("app", "application"))
    ]
    entrypoint = os.environ.get("SLESS_ENTRYPOINT")
    sys.exit(f'entrypoint "{entrypoint}" not found: {file} defines {", ".join(defined) or "no function"}')


def arity(handler: Any) -> int:
    """Returns how many of event and context the handler takes."""
    varargs = 0x04
    if type(handler) is type(arity):
        code = handler.__code__
        if code.co_argcount <= 2 and not code.co_kwonlyargcount and not code.co_flags & varargs:
            return code.co_argcount
    signature = late("inspect").signature(handler)
    for count in (2, 1, 0):
        try:
            signature.bind(*range(count))
        except TypeError:
            continue
        return count
    entrypoint = os.environ.get("SLESS_ENTRYPOINT")
    sys.exit(f'entrypoint "{entrypoint}" cannot be called: it takes {signature}, not (event) or (event, context)')


class Handler:
    """The user's function, with the conversions of its handler type."""

    def __init__(self, function: Callable[..., Any], context: type[Context], encode: Encoder) -> None:
        self.function = function
        self.encode = encode
        self.context = context
        self.arity = arity(function)

    def call(self, flag: int, request_id: str, meta: bytes, body: bytes) -> Any:
        """Returns the function's result, which may be awaitable."""
        note_call(meta)
        event = parse(meta)["event"] if flag == EVENT_IN_META else parse(body)
        if self.arity == 1:
            return self.function(event)
        return self.function(*(event, self.context(request_id, meta, body))[: self.arity])


def load_handler(root: str, file: str, name: str, context: type[Context]) -> Handler:
    encoder: Encoder = encode
    if os.environ.get("SLESS_HANDLER_TYPE") == "lambda":
        awslambda = part("awslambda")
        awslambda.prepare_logging()
        context, encoder = awslambda.LambdaContext, awslambda.encode
    function = load(root, file, name)
    if hasattr(function, "wsgi_app") or hasattr(function, "build_middleware_stack"):  # Flask, Starlette
        sys.exit(f'entrypoint "{os.environ.get("SLESS_ENTRYPOINT")}" is a web app: set handlerType to http')
    return Handler(function, context, encoder)


def explain(error: BaseException, root: str) -> str:
    """Says why the code did not load."""
    trace = format_trace(error).rstrip()
    if isinstance(error, ModuleNotFoundError):  # on the same line, since the last one is shown as the cause
        trace += advice(root, error.name or "")
    return trace
