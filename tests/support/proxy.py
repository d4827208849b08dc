"""A running pagewarden."""

from .client import Client
from .metrics import Metrics
from .process import wait_until


class Proxy(Client):
    def __init__(self, process):
        listen, admin = process.wait_for_output(r"listening listen=(\S+) admin=(\S+)\s").groups()
        super().__init__(f"http://{listen}")
        self.process = process
        self.host = listen
        self.admin = None if admin == "off" else Client(f"http://{admin}")

    def metrics(self):
        return Metrics(self.admin.get("/metrics").text)

    def wait_for_metric(self, name, value, **labels):
        """Returns the first metrics in which the sum has this value."""

        def reached():
            metrics = self.metrics()
            return metrics.sum(name, **labels) == value and metrics

        return wait_until(reached, lambda: f"{name}{labels} = {value} in:\n{self.metrics().text}")
