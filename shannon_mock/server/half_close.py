"""Tells a client that has only finished sending from one that has left. Both send the same FIN."""

import asyncio
import socket
from collections.abc import Callable

#: A half-closed connection is dropped after this long with no output. A TCP relay, such as Docker's, hides
#: a client that has left until something is written to it.
HALF_CLOSE_TIMEOUT_SECONDS = 30
# Most responses are complete by then, and need no probe.
_PROBE_DELAY_SECONDS = 0.005
_MAX_POLL_INTERVAL_SECONDS = 0.25


async def wait_until_client_left(transport: asyncio.Transport, count_output: Callable[[], int]) -> None:
    """Return when the peer of the half-closed `transport` has left. Cancel this when `transport` closes.

    The result of `count_output` changes with each write.
    """
    loop = asyncio.get_running_loop()
    interval = _PROBE_DELAY_SECONDS
    await asyncio.sleep(interval)
    transport_socket = transport.get_extra_info("socket")
    if transport_socket is None or not _send_probe(transport_socket.fileno()):
        return
    deadline = loop.time() + HALF_CLOSE_TIMEOUT_SECONDS
    output_count = count_output()
    while not transport_socket.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
        if count_output() != output_count:
            output_count = count_output()
            deadline = loop.time() + HALF_CLOSE_TIMEOUT_SECONDS
        elif loop.time() > deadline:
            return
        await asyncio.sleep(interval)
        interval = min(2 * interval, _MAX_POLL_INTERVAL_SECONDS)


def _send_probe(descriptor: int) -> bool:
    """Send one byte of urgent data, which a reader never sees and a closed socket answers with a reset."""
    probe_socket = socket.socket(fileno=descriptor)
    try:
        probe_socket.setblocking(False)
        probe_socket.send(b"\n", socket.MSG_OOB)
    except BlockingIOError:
        return True  # The unsent output serves as the probe.
    except OSError:
        return False
    finally:
        probe_socket.detach()
    return True
