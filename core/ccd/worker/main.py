"""The worker process. It reads one request from standard input, does it, and ends.

Every write is atomic and the cache only grows, so cancelling is simply killing this process.
"""

import faulthandler
import os
import sys
import threading
from contextlib import nullcontext

from ccd.base.errors import explain, where_it_failed
from ccd.base.progress import Progress
from ccd.services.handlers.dispatch import execute
from ccd.storage.project import Project
from ccd.worker.messages import Failed, Finished, Message, encode
from ccd.worker.wire import decode_request, dump_result

# Enough to keep the window ahead of the worker when both want a core.
_NICENESS = 10


def _listen(requests: int, progress: Progress) -> None:
    """Anything further from the window asks to stop and keep the best epoch. If the window is gone, so are we."""
    while os.read(requests, 1024):
        progress.stop_requested.set()
    os._exit(1)


def main() -> None:
    # Libraries write to standard output, so messages get a descriptor of their own, and the rest goes to errors.
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    faulthandler.enable()
    line = sys.stdin.buffer.readline()
    # On Windows, a pending read of standard input would block the loading of libraries.
    requests = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    if sys.platform != "win32":
        os.nice(_NICENESS)

    def send(message: Message) -> None:
        channel.write(encode(message))
        channel.flush()

    progress = Progress(send)
    threading.Thread(target=_listen, args=[requests, progress], daemon=True).start()
    try:
        request, folder = decode_request(line)
        with Project(folder) if folder else nullcontext() as project:
            result = execute(request, progress, project)
        send(Finished(dump_result(request, result)))
    except Exception as error:
        message = explain(error)
        unexpected = f"An unexpected error occurred: {error}. Help ▸ Open log says where."
        send(Failed(message or unexpected, where_it_failed(error), is_unexpected=message is None))
    os._exit(0)  # unloading TensorFlow takes a second and saves nothing


if __name__ == "__main__":
    main()
