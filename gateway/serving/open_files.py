"""Each connected agent holds a socket, and a process often starts with a soft limit of 1,024 open files."""

import sys
from contextlib import suppress

# A hard limit can be a billion or unlimited. macOS refuses more than the second of these.
_WANTED = (1_048_576, 10_240)


def raise_limit() -> None:
    """As far as the hard limit allows. It never lowers the limit, and never fails."""
    if sys.platform == "win32":
        return
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for wanted in _WANTED:
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        if soft == resource.RLIM_INFINITY or soft >= allowed:
            return
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))
            return
