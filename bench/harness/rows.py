"""Results, and how they are shown."""

from dataclasses import dataclass

LAYOUT = "| {:<58} | {:>12} | {:>12} | {:>8} | {:<22} |"


def heading(peer: str) -> str:
    rule = LAYOUT.format(*("-" * width for width in (58, 12, 12, 8, 22)))
    return LAYOUT.format("Work", "Waybill", peer, "Ratio", "Target") + "\n" + rule


def amount(value: float, unit: str) -> str:
    if unit != "/s":
        digits = f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
        return digits + (unit if unit in ("x", "%") else f" {unit}")
    for factor, prefix in ((1e6, "M"), (1e3, "k")):
        if value >= factor * 0.9995:
            return f"{value / factor:.3g}{prefix}/s"
    return f"{value:.3g}/s"


@dataclass
class Row:
    """One figure, or without a value a title or a remark.

    `times_better` is a target for the ratio; the other two are for the value.
    """

    work: str
    value: float | None = None
    unit: str = ""
    peer: float | None = None
    times_better: float | None = None
    at_most: float | None = None
    at_least: float | None = None
    remark: str = ""
    more_is_better: bool = False

    def ratio(self) -> float | None:
        """Less is better, unless the row says otherwise, is a rate, or has a least value."""
        if not self.peer or not self.value:
            return None
        more_is_better = self.more_is_better or self.unit == "/s" or self.at_least is not None
        return self.value / self.peer if more_is_better else self.peer / self.value

    def verdict(self) -> str:
        if self.value is None:
            return self.remark
        if self.at_most is not None:
            target, met = f"≤ {amount(self.at_most, self.unit)}", self.value <= self.at_most
        elif self.at_least is not None:
            target, met = f"≥ {amount(self.at_least, self.unit)}", self.value >= self.at_least
        elif self.times_better is not None and (ratio := self.ratio()):
            target, met = amount(self.times_better, "x"), ratio >= self.times_better
        else:
            return ""
        return f"{target}, {'met' if met else 'MISSED'}"

    def markdown(self) -> str:
        ratio = self.ratio()
        return LAYOUT.format(
            self.work,
            "" if self.value is None else amount(self.value, self.unit),
            "" if self.peer is None else amount(self.peer, self.unit),
            "" if ratio is None else amount(ratio, "x"),
            self.verdict(),
        )
