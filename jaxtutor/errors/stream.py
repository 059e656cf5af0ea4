"""Read a log of any length, without getting in the way of the program that writes it."""

import contextlib
import signal
from collections.abc import Callable, Iterable
from typing import Any

from jaxtutor.errors.paste import MAX_BYTES, decode, is_binary


def keep_tail(chunks: Iterable[bytes], show: Callable[[bytes], None] = lambda chunk: None) -> bytes:
    """Take every chunk, showing each as it comes, and return about the last `MAX_BYTES`."""
    data = bytearray()
    for chunk in chunks:
        show(chunk)
        data += chunk
        if len(data) > 2 * MAX_BYTES:
            # The first four bytes give the encoding, and cutting by fours keeps UTF-16 in step.
            del data[4 : (len(data) - MAX_BYTES) // 4 * 4]
    return bytes(data)


def read_tail(stream: Any, show: Callable[[bytes], None] = lambda chunk: None) -> bytes:
    return keep_tail(iter(lambda: stream.read1(2**16), b""), show)


def read_pipe(stream: Any, screen: Any) -> bytes:
    """Do the same for a running program, and copy its output to `screen` once that is text."""
    last = b""

    def show(chunk: bytes) -> None:
        nonlocal last
        if last or not is_binary(decode(chunk)):
            last = chunk
            with contextlib.suppress(OSError):  # A closed screen must not stop the program.
                screen.write(chunk)
                screen.flush()

    # Ctrl-C reaches the program too, which may still print as it saves. A second one stops us.
    usual = signal.signal(signal.SIGINT, lambda *_: signal.signal(signal.SIGINT, usual))
    try:
        data = read_tail(stream, show)
    finally:
        signal.signal(signal.SIGINT, usual)
    if last and len(data.strip()):
        show(b"\n" if last.endswith(b"\n") else b"\n\n")
    return data
