"""Waiting for conditions. Deadlines are generous, since a test must never measure speed."""

import time

TIMEOUT = 30


def eventually(check, what=None, timeout=TIMEOUT):
    """Calls `check` until it returns something true, and returns that.

    A failed assertion counts as "not yet", as does indexing into something that is not there.
    """
    deadline = time.monotonic() + timeout
    pause = 0.005
    while True:
        cause = None
        try:
            if result := check():
                return result
        except (AssertionError, LookupError, TypeError) as error:
            cause = error
        if time.monotonic() > deadline:
            last = f"{type(cause).__name__}: {cause}" if cause else f"got {result!r}"
            raise AssertionError(f"waited {timeout} s for {what or 'a condition'}; {last}") from cause
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)


def consistently(check, what=None, seconds=1):
    """Fails unless `check` keeps returning something true for that long."""
    deadline = time.monotonic() + seconds
    while result := check():
        if time.monotonic() > deadline:
            return
        time.sleep(0.05)
    raise AssertionError(f"{what or 'a condition'} stopped holding; got {result!r}")
