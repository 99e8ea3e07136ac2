"""Messages between the shards of a fit. They go straight from worker to worker."""

import pickle
import queue
import threading
from typing import Any

from .waiting import reply

DISAGREEMENT = (
    "The workers arrived at different models. Give them the same kind of CPU and the same"
    " versions of NumPy and xpboost."
)
_LAST = b""  # what a shard sends when its loop has ended


class AbandonedError(Exception):
    """The client no longer wants the fit."""


class Mailbox:
    """What a shard has been sent: one queue of pickled messages for each sender."""

    def __init__(self, n_shards: int) -> None:
        self.queues: list[queue.SimpleQueue[bytes]] = [queue.SimpleQueue() for _ in range(n_shards)]
        self.closed = threading.Event()

    def close(self) -> None:
        """Wake whoever waits here, to tell them that the fit is over."""
        self.closed.set()
        for messages in self.queues:
            messages.put(_LAST)

    def check(self) -> None:
        if self.closed.is_set():
            raise AbandonedError

    def take(self, sender: int) -> Any:
        """The sender's next message. If the sender fails, the client has this mailbox closed."""
        content = self.queues[sender].get()
        self.check()
        if content == _LAST:
            raise RuntimeError(DISAGREEMENT)
        return pickle.loads(content)


class Peers:
    """All the shards, as shard number `rank` sees them. `actors` are by worker, in order."""

    def __init__(self, rank: int, actors: dict[str, Any], mailbox: Mailbox, timeout: float) -> None:
        self._rank, self._count, self._mailbox, self._timeout = rank, len(actors), mailbox, timeout
        self._others = [pair for number, pair in enumerate(actors.items()) if number != rank]

    def exchange(self, message: Any) -> list[Any]:
        """Every shard's message, in the order of their features. All must call this together."""
        # Pickled here because Dask does not report an argument that it fails to pickle.
        self._send(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
        return [
            message if sender == self._rank else self._mailbox.take(sender)
            for sender in range(self._count)
        ]

    def finish(self) -> None:
        """Keep any shard that expects another message from waiting for it."""
        self._send(_LAST)

    def _send(self, content: bytes) -> None:
        self._mailbox.check()
        calls = [(actor.deliver(self._rank, content), worker) for worker, actor in self._others]
        for call, worker in calls:
            reply(call, worker, self._timeout, self._mailbox.check)
