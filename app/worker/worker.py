"""A stream's worker, given any two functions that carry its messages.

Four threads keep out of each other's way. The learner's takes frames and the commands that need the agent.
The listener answers requests for recent frames. The publisher sends what clients want, and reports. The archiver
compresses the fields of past frames.
"""

import logging
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import cv2

from ownflow.agent import CaptureFailed

from ..errors import Conflict, UserError
from ..events.monitor import Monitor
from ..sources import scrub
from .click_client import ClickClient
from .history import History, NoFrame
from .link import WorkerLost
from .messages import (
    Answer,
    Cause,
    Command,
    Crash,
    EndSharing,
    Fetch,
    Hold,
    Immediate,
    Inspect,
    LogLine,
    Message,
    Outline,
    Pin,
    Probe,
    Push,
    Reply,
    Request,
    Retry,
    Scrub,
    Start,
    Timeline,
    Want,
    Watch,
)
from .result import Result
from .step_loop import StepLoop

REPORT_SECONDS = 0.25
_IDLE_SECONDS = 0.1  # A paused stream still takes in the outlines that become ready.


class Worker:
    def __init__(self, receive: Callable[[], Request], send: Callable[[Message], None]) -> None:
        self._receive = receive
        self._send_unguarded = send
        self._sending = threading.RLock()
        self._errands = ThreadPoolExecutor(1, "errands")  # So that the learner never waits for the server.
        self._chores = ThreadPoolExecutor(1, "chores")
        # A quick outline must not wait behind a final one.
        self._outliners = {quick: ThreadPoolExecutor(1, "outlines") for quick in (False, True)}
        self._clicks = ClickClient(lambda question: self._errands.submit(self._guard, partial(self._send, question)))
        self._requests: queue.SimpleQueue[Request] = queue.SimpleQueue()
        self._history = History()
        self._monitor = Monitor(self._send)
        self._wanted: Want = Want(None)
        self._news = threading.Event()
        self._over = threading.Event()

    def run(self) -> None:
        """Returns when the server is gone or after a crash was reported. The process should then end."""
        sys.setswitchinterval(0.001)  # Or a request could wait 5 ms at each turn for the learner's GIL.
        cv2.setNumThreads(1)
        logging.getLogger("ownflow").addHandler(_LogForwarder(lambda line: self._errands.submit(self._send, line)))
        self._guard(self._begin)
        self._over.wait()

    def _begin(self) -> None:
        first = self._next_request()
        assert isinstance(first.command, Start)
        self._loop = StepLoop(first.command, self._history, self._monitor, self._clicks, self._news.set)
        self._requests.put(first)
        for job in (self._listen, self._publish, self._archive, self._learn):
            threading.Thread(target=self._guard, args=(job,), name=job.__name__, daemon=True).start()

    def _learn(self) -> None:
        while True:
            try:
                request = self._requests.get(self._loop.idle, _IDLE_SECONDS)
            except queue.Empty:
                pass
            else:
                self._errands.submit(self._guard, partial(self._confirm, _answer(request, self._loop.obey)))
            self._loop.advance()  # Also after each command, so that a run of them cannot stop the fields.

    def _listen(self) -> None:
        while True:
            request = self._next_request()
            if isinstance(request.command, Inspect | Scrub):
                self._chores.submit(self._guard, partial(self._serve, request, self._do_chore))
            elif isinstance(request.command, Outline):
                outliner = self._outliners[request.command.quick]
                outliner.submit(self._guard, partial(self._serve, request, self._do_chore))
            elif isinstance(request.command, Immediate):
                self._serve(request, self._obey_at_once)
            else:
                self._requests.put(request)

    def _serve(self, request: Request, obey: Callable[[Command[Any]], Any]) -> None:
        if reply := _answer(request, obey):
            self._send(reply)

    def _obey_at_once(self, command: Command[Any]) -> Any:
        match command:
            case Fetch(names, seq):
                return self._result(seq).frame(names)
            case Probe(x, y, names, seq):
                return self._result(seq).probe(x, y, names)
            case Timeline(span):
                self._history.show_interest()
                return self._history.timeline(span)
            case Hold(seq):
                self._history.hold(seq)
            case Pin(spans):
                self._history.pin(spans)
            case Watch(rules):
                self._monitor.configure(rules)
            case Answer():
                self._clicks.settle(command)
            case Retry():
                self._loop.reader.retry()
            case Push(jpeg):
                self._loop.reader.push(jpeg)
            case EndSharing():
                self._loop.reader.end_sharing()
                self._history.clear(time.time())
                self._confirm(None)
            case Want():
                self._wanted = command
                self._news.set()
        return None

    def _do_chore(self, command: Command[Any]) -> Any:
        """Work that the learner does not wait for."""
        from .agent_host import describe
        from .loading import load_agent, scrubbed

        _keep_to_one()
        if isinstance(command, Outline):
            return self._loop.host.outline(command)
        options = self._loop.host.options | {"device": "cpu", "plain": True}
        if isinstance(command, Scrub):
            return scrubbed(command.checkpoint, self._loop.controls.ignore, **options)
        assert isinstance(command, Inspect)
        return describe(load_agent(command.load, **options))

    def _publish(self) -> None:
        sent: tuple[Result | None, Want] = None, self._wanted
        due = 0.0
        while True:
            self._news.wait(max(due - time.monotonic(), 0))
            self._news.clear()
            result, want = self._history.current, self._wanted
            if result and want.names is not None and (result is not sent[0] or want is not sent[1]):
                _keep_to_one()
                if any(name.endswith(".packed") for name in want.names):  # A viewer, with its timeline.
                    self._history.show_interest()
                frame = result.frame(want.names)
                with self._sending:
                    if self._history.current:  # Or sharing has ended meanwhile.
                        self._send(frame)
            sent = result, want
            if time.monotonic() >= due:
                self._confirm(None)
                due = time.monotonic() + REPORT_SECONDS

    def _archive(self) -> None:
        while True:
            self._history.wait_for_backlog()
            _keep_to_one()
            self._history.archive_next()

    def _result(self, seq: int | None) -> Result:
        if seq is not None:
            self._history.show_interest()
        try:
            result = self._history.result(seq)
        except NoFrame as error:
            raise Conflict(f"{error}: {self._loop.report().reason or 'it is starting'}") from None
        _keep_to_one()
        return result

    def _confirm(self, reply: Reply | None) -> None:
        """The report goes first, so that the status already shows what the reply confirms."""
        with self._sending:
            self._send(self._loop.report())
            if reply:
                self._send(reply)

    def _next_request(self) -> Request:
        try:
            return self._receive()
        except EOFError, OSError:
            raise _ServerGone from None

    def _send(self, message: Message) -> None:
        with self._sending:
            try:
                self._send_unguarded(message)
            except OSError:
                raise _ServerGone from None

    def _guard(self, job: Callable[[], None]) -> None:
        try:
            job()
        except _ServerGone:
            self._over.set()
        except Exception as error:
            self._guard(partial(self._send, describe_crash(error)))
            self._over.set()


class _ServerGone(Exception):
    pass


class _LogForwarder(logging.Handler):
    def __init__(self, send: Callable[[LogLine], object]) -> None:
        super().__init__()
        self._forward = send

    def emit(self, record: logging.LogRecord) -> None:
        self._forward(LogLine(record.levelno, scrub(record.getMessage())))


def _keep_to_one() -> None:
    from .cores import keep_to_one

    keep_to_one()


def _answer(request: Request, obey: Callable[[Command[Any]], Any]) -> Reply | None:
    try:
        reply = Reply(request.number or 0, obey(request.command))
    except UserError as error:
        reply = Reply(request.number or 0, error=error)
    return None if request.number is None else reply


def describe_crash(error: Exception) -> Crash:
    trace = scrub("".join(traceback.format_exception(error)))
    if isinstance(error, WorkerLost):
        return Crash(str(error), error.cause, trace)
    if isinstance(error, FloatingPointError):
        return Crash("the learner's values were not finite", Cause.DIVERGED, trace)
    if isinstance(error, MemoryError) or "out of memory" in str(error):
        return Crash("the learner ran out of memory; use a smaller --size or fewer streams", Cause.CRASH, trace)
    summary = scrub(str(error)).partition("\n")[0][:200]
    cause = Cause.FAST_PATH if isinstance(error, CaptureFailed) else Cause.CRASH
    return Crash(f"the worker failed with {type(error).__name__}: {summary}", cause, trace)
