"""The limit on open file descriptors, of which each connection needs one."""

import errno
import sys
from contextlib import suppress

if sys.platform != "win32":
    import resource

# macOS rejects a soft limit above its own maximum, even when the hard limit is infinite.
_CANDIDATE_LIMITS = (1_048_576, 65_536, 10_240)
# Files take descriptors too, so a connection may never receive the very last one.
_EXHAUSTION_MARGIN = 4


def raise_descriptor_limit() -> None:
    """Raise this process's soft limit as far as its hard limit allows."""
    if sys.platform == "win32":
        return
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    for candidate in _CANDIDATE_LIMITS:
        limit = candidate if hard_limit == resource.RLIM_INFINITY else min(candidate, hard_limit)
        if soft_limit == resource.RLIM_INFINITY or limit <= soft_limit:
            return
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard_limit))
            return


def is_last_descriptor(descriptor: int) -> bool:
    """Return whether the new `descriptor` shows exhaustion. The system always assigns the lowest free one."""
    if sys.platform == "win32":
        return False
    soft_limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return 0 < soft_limit <= descriptor + _EXHAUSTION_MARGIN


def is_exhaustion_error(error: OSError) -> bool:
    return error.errno in (errno.EMFILE, errno.ENFILE)


def describe_exhaustion() -> str:
    limit = "" if sys.platform == "win32" else f" of {resource.getrlimit(resource.RLIMIT_NOFILE)[0]:,}"
    return (
        f"the limit{limit} on open files is reached, so new connections fail; "
        "close idle connections, or raise it with `ulimit -n`"
    )
