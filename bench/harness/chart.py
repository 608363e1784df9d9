"""Draws rates as pairs of bars. Each pair has its own scale, so its lengths show its ratio."""

from collections.abc import Sequence
from html import escape

from harness.rows import Row, amount

LEFT, BAR, TOP, PITCH = 330, 400, 44, 42
WAYBILL, PEER = "#1f6feb", "#9aa4b0"


def bar(x: float, y: float, length: float, colour: str, label: str) -> str:
    return (
        f'<rect x="{x}" y="{y}" width="{max(length, 1):.1f}" height="14" fill="{colour}"/>'
        f'<text x="{x + length + 6:.1f}" y="{y + 12}">{escape(label)}</text>'
    )


def svg(rows: Sequence[Row]) -> str:
    pairs = [(r.work, r.value, r.peer) for r in rows if r.unit == "/s" and r.value and r.peer]
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {LEFT + BAR + 130}'
        f' {TOP + PITCH * len(pairs)}" font-family="sans-serif" font-size="13" fill="#1f2328">',
        "<title>Messages a second on Waybill and on RabbitMQ</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        bar(LEFT, 12, 14, WAYBILL, "Waybill"),
        bar(LEFT + 100, 12, 14, PEER, "RabbitMQ"),
    ]
    for index, (work, value, peer) in enumerate(pairs):
        y = TOP + PITCH * index
        scale = BAR / max(value, peer)
        label = f"{amount(value, '/s')} ({amount(value / peer, 'x')})"
        parts += [
            f'<text x="{LEFT - 10}" y="{y + 20}" text-anchor="end">{escape(work)}</text>',
            bar(LEFT, y, value * scale, WAYBILL, label),
            bar(LEFT, y + 16, peer * scale, PEER, amount(peer, "/s")),
        ]
    return "\n".join([*parts, "</svg>", ""])
