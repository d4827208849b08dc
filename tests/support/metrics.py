"""The Prometheus text format."""

import re


class Metrics:
    def __init__(self, text):
        self.text = text
        self.samples = [
            (name, dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)), float(value))
            for name, labels, value in re.findall(r"^pagewarden_(\w+)(\{.*\})? (\S+)$", text, re.MULTILINE)
        ]

    def sum(self, name, **labels):
        """The sum of the series of `pagewarden_NAME` that have these labels."""
        return sum(value for each, has, value in self.samples if each == name and labels.items() <= has.items())

    def by(self, name, label):
        """Those sums, for each value of one label."""
        values = {has[label] for each, has, _ in self.samples if each == name}
        return {value: self.sum(name, **{label: value}) for value in values}
