"""The worker process. It reads one request from standard input, does it, and ends.

Every write is atomic and the cache only grows, so cancelling is simply killing this process.
"""

import json
import os
import sys
import threading
import traceback

from core.errors import explain
from core.jobs.messages import Failed, Finished, Message, encode
from core.jobs.progress import Progress

# Enough to keep the window ahead of the worker when both want a core.
_NICENESS = 10


def _end_with_the_window(requests: int) -> None:
    while os.read(requests, 1024):
        pass
    os._exit(1)


def main() -> None:
    # Libraries write to standard output, so messages get a descriptor of their own, and the rest goes to errors.
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    request = json.loads(sys.stdin.buffer.readline())
    # On Windows, a pending read of standard input would block the loading of libraries.
    requests = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_end_with_the_window, args=[requests], daemon=True).start()
    if sys.platform != "win32":
        os.nice(_NICENESS)

    def send(message: Message) -> None:
        channel.write(encode(message))
        channel.flush()

    try:
        from core.jobs.tasks import TASKS

        send(Finished(TASKS[request["task"]](Progress(send), **request["arguments"])))
    except Exception as error:
        message = explain(error)
        send(Failed(message) if message else Failed(f"An unexpected error occurred: {error}", traceback.format_exc()))
    os._exit(0)  # unloading TensorFlow takes a second and saves nothing


if __name__ == "__main__":
    main()
