"""Lets Ctrl-C arrive as `KeyboardInterrupt` when it comes during a call from a compiled program to the host.

XLA makes those calls on the main thread, and turns whatever they raise into an error of its own, which a user's
`except Exception` would swallow. A `try` in our callback is not enough, since JAX's own code runs first.
"""

import signal
import sys
import threading
from types import FrameType
from typing import Any


def keep_interrupts() -> None:
    """Takes the place of Python's default handler of SIGINT. A program's own handler is left alone."""
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)


def _interrupt(_: int, frame: FrameType | None) -> None:
    """Raises `KeyboardInterrupt`, as the default handler does.

    Inside a callback, XLA will replace that with its own error. So the frame that called the compiled program is given
    a trace function, which raises `KeyboardInterrupt` again when control returns there.
    """
    while frame is not None:
        if frame.f_code.co_name == "wrapped_callback" and frame.f_back is not None:
            frame.f_back.f_trace = _raise_again
            sys.settrace(sys.gettrace() or (lambda *_: None))  # A frame's own trace function needs a global one.
            break
        frame = frame.f_back
    raise KeyboardInterrupt


def _raise_again(*_: Any) -> None:
    raise KeyboardInterrupt from None  # Python then turns tracing off.
