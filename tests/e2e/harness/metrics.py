"""Scrapes a server, with promtool as the judge of the format."""

import re
import subprocess

from .settings import TIMEOUT, peer

SAMPLE = re.compile(r"(\w+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'(\w+)="((?:\\.|[^"\\])*)"')


def _unescape(value):
    return re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], value)


class Metrics:
    """`metrics("edge_requests_total", protocol="http1")` sums the samples that match."""

    def __init__(self, text):
        self.text, self.samples = text, []
        for line in text.splitlines():
            if not line.startswith("#"):
                name, labels, value = SAMPLE.fullmatch(line).groups("")
                labels = {key: _unescape(value) for key, value in LABEL.findall(labels)}
                self.samples.append((name, labels, float(value)))

    def __call__(self, metric, **wanted):
        wanted = {key.rstrip("_"): value for key, value in wanted.items()}.items()
        found = [v for n, labels, v in self.samples if n == metric and wanted <= labels.items()]
        assert found, f"there is no {metric} with {dict(wanted)}"
        return sum(found)

    def values_of(self, label):
        return {labels[label] for _, labels, _ in self.samples if label in labels}

    def check(self):
        argv = [peer("promtool"), "check", "metrics"]
        options = {"capture_output": True, "text": True, "timeout": TIMEOUT}
        done = subprocess.run(argv, input=self.text, **options)
        assert (done.returncode, done.stdout + done.stderr) == (0, "")
        keys = [(name, frozenset(labels.items())) for name, labels, _ in self.samples]
        assert len(set(keys)) == len(keys), "a series is there twice"
        return self


def scrape(client, target="/metrics"):
    response = client.get(target)
    assert response.status == 200
    return Metrics(response.text)
