"""The connection to the daemon; protocol.go describes its messages.

A call runs on the main thread, so that users' code can take signals. One that comes while another is under way, as a
nested call or a parallel state does, gets a thread of its own.
"""

import contextlib
import io
import itertools
import logging
import os
import queue
import signal
import sys
import threading
from importlib import import_module
from typing import Any, BinaryIO, Dict, List

from natron import errors, wire

Message = Dict[str, Any]


class Call:
    """A call from the daemon that is under way."""

    def __init__(self, number: int) -> None:
        self.number = number
        self.thread = threading.current_thread()
        # Other modules keep here what lasts for one call.
        self.notes: Dict[str, Any] = {}


# What lasts as long as one job has the process, by the name of its keeper.
job: Dict[str, Any] = {}

_calls: List[Call] = []
_mailboxes: Dict[int, "queue.Queue[Message]"] = {}
_numbers = itertools.count(1)
_writing = threading.Lock()
_main_busy = threading.Lock()
_pid = os.getpid()
_answers = os.fdopen(os.dup(1), "wb")


def current() -> Call:
    """Return this thread's call. A thread that a user's code started belongs to the outermost one."""
    thread, calls = threading.current_thread(), list(_calls)
    if not calls or os.getpid() != _pid:
        raise RuntimeError("natron can be called only while it waits for a function, and not from a forked process")
    return next((call for call in calls if call.thread is thread), calls[0])


def ask(verb: str, **args: Any) -> Any:
    """Have the daemon do something on behalf of the current call."""
    call, number = current(), next(_numbers)
    inline = call.thread is threading.current_thread()
    mailbox = _mailboxes[number] = queue.Queue()
    try:
        _send(wire.pack({"op": "ask", "id": number, "call": call.number, "name": verb, "args": args, "inline": inline}))
        reply = mailbox.get()
    finally:
        del _mailboxes[number]
    if "error" in reply:
        raise errors.revive(reply["error"])
    return reply["value"]


def _send(body: bytearray) -> None:
    if os.getpid() == _pid:
        with _writing:
            _answers.write(len(body).to_bytes(4, "big") + body)
            _answers.flush()


def _identity() -> object:
    return (os.geteuid(), os.getegid()) if hasattr(os, "geteuid") else None


def _run(message: Message) -> bytearray:
    call, identity = Call(message["id"]), _identity()
    answer = {"op": "return", "id": call.number}
    _calls.append(call)
    try:
        module, _, name = message["name"].rpartition(".")
        value = getattr(import_module("natron." + module), name)(**message["args"])
        return wire.pack(dict(answer, value=value, spoiled=identity != _identity()))
    except BaseException as error:  # sys.exit too fails only its call
        return wire.pack(dict(answer, error=errors.describe(error), spoiled=identity != _identity()))
    finally:
        _calls.remove(call)
        if os.getpid() != _pid:  # a user's fork must not go on as a second worker
            os._exit(0)


def _listen(requests: BinaryIO, for_main: "queue.Queue[Message]") -> None:
    try:
        for head in iter(lambda: requests.read(4), b""):
            message, _ = wire.unpack(requests.read(int.from_bytes(head, "big")))
            if message["op"] == "reply":
                _mailboxes.get(message["id"], queue.Queue()).put(message)
            elif _main_busy.acquire(blocking=False):
                for_main.put(message)
            else:
                threading.Thread(target=lambda call: _send(_run(call)), args=(message,), daemon=True).start()
    except Exception:
        sys.excepthook(*sys.exc_info())
    # The daemon has gone, or has no more use for this process.
    if _calls and hasattr(os, "killpg"):
        os.killpg(0, signal.SIGKILL)
    os._exit(0)


class _ToDaemon(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        try:
            _send(wire.pack({"op": "log", "level": record.levelno, "name": record.name, "text": self.format(record)}))
        except Exception:
            self.handleError(record)


class _Logger(logging.Logger):
    """Has the levels that Salt adds."""

    def trace(self, message: object, *args: object, **options: Any) -> None:
        self.log(5, message, *args, **options)

    garbage = profile = trace


def _take_standard_streams() -> None:
    """Move the protocol out of the way of what users' code and its children read and print."""
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr = io.TextIOWrapper(
        os.fdopen(os.dup(2), "wb", buffering=0), encoding="utf-8", errors="backslashreplace", write_through=True
    )


def serve(requests: BinaryIO) -> None:
    """Answer calls until the daemon hangs up."""
    for_main: "queue.Queue[Message]" = queue.Queue()
    _take_standard_streams()
    logging.setLoggerClass(_Logger)
    logging.root.addHandler(_ToDaemon())
    lease, folder, environment, umask = None, os.getcwd(), dict(os.environ), os.umask(0o077)
    os.umask(umask)
    _send(wire.pack({"op": "ready"}))
    threading.Thread(target=_listen, args=(requests, for_main), daemon=True).start()
    while True:
        message = for_main.get()
        if message["lease"] != lease:
            # Salt forks for each job, so its modules are careless with these.
            lease = message["lease"]
            job.clear()
            os.umask(umask)
            with contextlib.suppress(OSError):
                os.chdir(folder)
            if os.environ != environment:
                os.environ.clear()
                os.environ.update(environment)
            logging.root.setLevel(message["level"])
        answer = _run(message)
        _main_busy.release()
        _send(answer)
