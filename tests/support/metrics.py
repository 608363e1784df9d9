"""Reading a metrics listener."""

import re

import requests

SAMPLE = re.compile(r'(\w+)(?:\{((?:\w+="(?:[^"\\]|\\.)*",?)+)\})? (\S+)')


def fetch(port, path, **options):
    with requests.Session() as session:
        session.trust_env = False
        return session.get(f"http://127.0.0.1:{port}{path}", timeout=30, **options)


class Scrape:
    """Checks the format on the way: each sample is unique, and stands under its metric's type."""

    def __init__(self, port, path="/metrics", **query):
        answer = fetch(port, path, params=query)
        assert answer.headers["Content-Type"].startswith("text/plain; version=0.0.4"), answer.text
        self.samples, types = {}, []
        for line in answer.text.splitlines():
            if line.startswith("# TYPE "):
                types.append(line.split()[2])
            elif line and not line.startswith("#"):
                name, labels, value = SAMPLE.fullmatch(line).groups("")
                assert name.startswith(types[-1]) and labels not in self.samples.get(name, {}), line
                self.samples.setdefault(name, {})[labels] = float(value)
        assert len(types) == len(set(types))

    def sum(self, name, **labels):
        """Over the samples of rabbitmq_NAME that have those labels."""
        wanted = [f'{label}="{value}"' for label, value in labels.items()]
        samples = self.samples.get(f"rabbitmq_{name}", {})
        return sum(value for have, value in samples.items() if all(w in have for w in wanted))
