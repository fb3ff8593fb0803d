"""TEST DOUBLE of message_filters."""


class SimpleFilter:
    def __init__(self):
        self._callbacks = []

    def registerCallback(self, callback, *args):
        self._callbacks.append((callback, args))

    def signalMessage(self, *messages):
        for callback, args in self._callbacks:
            callback(*messages, *args)


class ApproximateTimeSynchronizer(SimpleFilter):
    """Like upstream, it matches at once and evicts the lowest stamp, so it can starve."""

    def __init__(self, filters, queue_size, slop):
        super().__init__()
        self._queues = [{} for _ in filters]
        self._size, self._slop = queue_size, slop * 1e9
        for source, queue in zip(filters, self._queues, strict=True):
            source.registerCallback(self._add, queue)

    def _add(self, message, queue):
        stamp = message.header.stamp.sec * 10**9 + message.header.stamp.nanosec
        queue[stamp] = message
        if len(queue) > self._size:
            del queue[min(queue)]
        if stamp not in queue or not all(self._queues):
            return
        nearest = [min(held, key=lambda other: abs(other - stamp)) for held in self._queues]
        if max(nearest) - min(nearest) < self._slop:
            self.signalMessage(*(q.pop(s) for q, s in zip(self._queues, nearest, strict=True)))
