"""A process that has imported the gateway once, and forks to run each `keepgate` command. See `forks.py`."""

import gc
import json
import os
import select
import signal
import socket
import sys

# Only for the time that they take to import.
import gateway.local.run
import gateway.serving.start  # noqa: F401
from gateway.cli.main import main


def next_caller(listener):
    """Returns in a child, once for each caller. The server itself ends with its standard input."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while listener in select.select([listener, sys.stdin], [], [])[0]:
        caller, _ = listener.accept()
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            listener.close()
            return caller
        caller.close()
    os._exit(0)


def become_the_command(caller):
    """Returns in a child. Its parent stays to tell the caller its process id, and then its exit code."""
    streams = socket.recv_fds(caller, 1, 3)[1]
    with caller, caller.makefile("rb") as lines:
        wish = json.loads(lines.readline())
        if command := os.fork():
            try:
                caller.sendall(b"%d\n" % command)
                caller.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(command, 0)[1]))
            finally:
                os._exit(0)
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    sys.stdin, sys.stdout, sys.stderr = (
        open(number, mode, buffering=1, closefd=False)  # noqa: SIM115
        for number, mode in enumerate("rww")
    )
    os.chdir(wish["cwd"])
    os.environ.clear()
    os.environ.update(wish["env"])
    sys.argv[1:] = wish["words"]


if __name__ == "__main__":
    gc.freeze()
    become_the_command(next_caller(socket.socket(fileno=int(sys.argv[1]))))
    main()
