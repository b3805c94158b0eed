"""Sends reports that nobody waits for, many at a time, off their callers' path.

Its thread is no daemon and ends when the queue is empty, so Python waits for it at exit, also in a worker of
`multiprocessing`, which runs no `atexit`. A report that cannot be sent is logged: its tool has run.
"""

import multiprocessing
import os
import threading
from contextlib import suppress

import grpc

from sayso._connection import USUAL, Connection, Try, log
from sayso._errors import SaysoError, Unavailable
from sayso.v1.gate_pb2 import ReportRequest

_GATHER = 0.2
"""Seconds for which reports gather, so that they share a commit and do not each delay the next check's."""
_QUEUE_MAX = 1000
_IN_FLIGHT_MAX = 200


def warn(report: ReportRequest, error: SaysoError) -> None:
    log.warning("the outcome of the call %s was not reported: %s", report.id, error)


class Reporter:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._changed = threading.Condition()
        self._hurry = threading.Event()
        self._queue: list[ReportRequest] = []
        self._added = self._handled = 0

    def add(self, report: ReportRequest) -> bool:
        """False if it cannot take the report, which the caller then sends itself."""
        # Python no longer waits for new threads in `atexit`, and a pool's workers are killed.
        if not threading.main_thread().is_alive() or multiprocessing.current_process().daemon:
            return False
        if self._process != os.getpid():
            self._reset()
        with self._changed:
            if len(self._queue) >= _QUEUE_MAX:
                return False
            if self._added == self._handled:
                try:
                    threading.Thread(target=self._work, name="sayso-reports", daemon=False).start()
                except RuntimeError:  # Python is exiting.
                    return False
            self._queue.append(report)
            self._added += 1
            if len(self._queue) == _IN_FLIGHT_MAX:
                self._hurry.set()
        return True

    def flush(self) -> None:
        if self._process != os.getpid():
            return
        with self._changed:
            added = self._added
            self._hurry.set()
            self._changed.wait_for(lambda: self._handled >= added)

    def _work(self) -> None:
        while True:
            # In slices, since nothing tells a thread that Python is exiting.
            for _ in range(10):
                if self._hurry.wait(_GATHER / 10) or not threading.main_thread().is_alive():
                    break
            with self._changed:
                self._hurry.clear()
                reports, self._queue = self._queue, []
            try:
                self._send(reports)
            except Exception:
                log.exception("the outcomes of up to %d calls were not reported", len(reports))
            with self._changed:
                self._handled += len(reports)
                self._changed.notify_all()
                if not self._queue:
                    return

    def _send(self, reports: list[ReportRequest]) -> None:
        outage = None
        for start in range(0, len(reports), _IN_FLIGHT_MAX):
            some = reports[start : start + _IN_FLIGHT_MAX]
            for report in some if outage else self._send_together(some):
                try:
                    if outage:
                        warn(report, outage)
                    else:
                        self._connection.run(self._connection.send("Report", report))
                except SaysoError as error:
                    warn(report, error)
                    outage = error if isinstance(error, Unavailable) else None

    def _send_together(self, reports: list[ReportRequest]) -> list[ReportRequest]:
        """Tries each once, and gives those that need another try."""
        # Futures need a new thread of gRPC's, which some Pythons refuse once they are exiting.
        if threading.main_thread().is_alive():
            with suppress(RuntimeError, grpc.FutureTimeoutError):
                node = self._connection.node
                sent = [self._connection.future(Try(node, "Report", report, USUAL)) for report in reports]
                return [report for report, one in zip(reports, sent, strict=True) if one.exception(USUAL)]
        return reports
