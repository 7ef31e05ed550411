"""A child process with capped memory and time, whose death is only an exception."""

import faulthandler
import multiprocessing
import os
import resource
import signal
import traceback
from contextlib import suppress

MEMORY_CAP = 4 * 10**9
"""Of address space, which is stricter than of resident memory."""


class Fault(Exception):
    """The child raised, crashed or ran out of time."""


class Sandbox:
    """The child is a fork, so it has whatever was loaded before its first call."""

    def __init__(self, function, seconds, is_quiet=False):
        """`seconds` is processor time for one call, which a busy machine does not shorten."""
        self._function, self._seconds, self._is_quiet = function, seconds, is_quiet
        self._child = None

    def __call__(self, *arguments):
        if self._child is None:
            self._start()
        try:
            self._pipe.send(arguments)
            result, failure = self._pipe.recv()
        except (EOFError, ConnectionError):
            code = self.close()
            if code == -signal.SIGPROF:
                raise Fault(f"a hang: no end in {self._seconds} s of processor time") from None
            raise Fault(f"a crash: the process ended with {code}") from None
        if failure:
            raise Fault(failure)
        return result

    def close(self):
        """Ends the child, and gives its exit code."""
        child, self._child = self._child, None
        if child is not None:
            self._pipe.close()
            return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return None

    def _start(self):
        self._pipe, theirs = multiprocessing.Pipe()
        with theirs:
            if child := os.fork():
                self._child = child
                return
            try:
                self._pipe.close()
                self._confine()
                with suppress(EOFError):
                    while True:
                        theirs.send(self._attempt(theirs.recv()))
            finally:
                os._exit(0)

    def _confine(self):
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        if self._is_quiet:
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        # The timer's signal ends the process even in native code, after showing where it was.
        faulthandler.enable(2, all_threads=False)
        faulthandler.register(signal.SIGPROF, 2, all_threads=False, chain=True)

    def _attempt(self, arguments):
        signal.setitimer(signal.ITIMER_PROF, self._seconds)
        try:
            return self._function(*arguments), None
        except Exception as error:
            return None, "".join(traceback.format_exception(error, limit=-6))
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
