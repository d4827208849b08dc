"""Several proxies behind one name."""

import itertools

from .client import Client
from .metrics import Metrics
from .process import wait_until

HOST = "proxy.test"


class Balancer(Client):
    """Deals requests round-robin, as a load balancer does."""

    def __init__(self, replicas, headers=None, turns=None):
        super().__init__(f"http://{HOST}", {"Host": HOST} | (headers or {}))
        self.replicas, self._turns = replicas, turns or itertools.count()

    def with_headers(self, headers):
        return Balancer(self.replicas, self.headers | headers, self._turns)

    def kill(self, index):
        self.replicas.pop(index).process.stop()

    def metrics(self):
        return Metrics("\n".join(replica.metrics().text for replica in self.replicas))

    def wait_for_metric(self, name, value, **labels):
        wait_until(lambda: self.metrics().sum(name, **labels) == value, lambda: f"{name}{labels} = {value}")
        return self.metrics()

    def _resolve(self, target):
        return self.replicas[next(self._turns) % len(self.replicas)].url + target.removeprefix(self.url)
