"""A broker on a test clock, and recurring messages."""

from datetime import UTC, datetime

from features.kit import CRON, KEY, TIME, ZONE, Api, Broker

MINUTE = 60_000


def at(text):
    """Epoch milliseconds of "2030-01-07 09:00", which is UTC unless it ends in an offset."""
    moment = datetime.fromisoformat(text)
    return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()) * 1000


def recurring(cron, key="job", zone=None):
    return {KEY: key, CRON: cron} | ({ZONE: zone} if zone else {})


def due_times(messages):
    return [message.headers[TIME] for message in messages]


class Clock:
    """Starts a broker on a test clock. That clock runs, so tests keep minutes clear of a timer."""

    def __init__(self, server, start="2030-01-07 00:10"):  # a Monday
        self.broker, self.api, self._flags = Broker(server), Api(server), server.flags
        server.flags = [*self._flags, "--test-clock", str(at(start))]
        self.broker.start()

    def restart(self, start, how="SIGKILL"):
        """Stop, and come back at this time."""
        self.broker.server.flags = [*self._flags, "--test-clock", str(at(start))]
        self.broker.restart(how)

    def now(self):
        return self.api.get("clock")["now"]

    def advance(self, by):
        response = self.api.call("POST", "clock", "advance", json={"by": by})
        assert response.ok, response.text

    def go_to(self, text):
        self.advance(int(at(text) - self.now()))

    def fired(self, queue):
        """Remove what is ready, without waiting: an advance has answered only when it is there."""
        return [self.broker.take(queue) for _ in range(self.broker.depth(queue))]

    def runs(self, queue, until):
        """Advance, and give the due times of the copies that were released."""
        self.go_to(until)
        return due_times(self.fired(queue))
