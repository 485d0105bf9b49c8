"""Writes the results of peers.py as a Markdown table and an SVG bar chart."""

import statistics
from html import escape

# Milliseconds, by network and then by engine.
Results = dict[str, dict[str, float]]

OURS = "tosajit"
# Each engine's name and colour. The colours stay apart for colour-blind readers.
ENGINES = {
    OURS: ("tosajit", "#d55e00"),
    "litert": ("LiteRT", "#0072b2"),
    "openvino": ("OpenVINO", "#56b4e9"),
    "onnxruntime": ("ONNX Runtime", "#009e73"),
}


def fastest_peer(times: dict[str, float]) -> float:
    return min(ms for engine, ms in times.items() if engine != OURS)


def ratio(times: dict[str, float]) -> float:
    return times[OURS] / fastest_peer(times)


def mean_ratio(results: Results) -> float:
    return statistics.geometric_mean(map(ratio, results.values()))


def engines_in(results: Results) -> list[str]:
    return [engine for engine in ENGINES if any(engine in times for times in results.values())]


def table(results: Results) -> str:
    engines = engines_in(results)
    rows = [
        ["Network", *(f"{ENGINES[engine][0]}, ms" for engine in engines), "Ratio to the fastest peer"],
        ["---", *["---:"] * (len(engines) + 1)],
    ]
    for network, times in results.items():
        cells = (f"{times[engine]:.3g}" if engine in times else "" for engine in engines)
        rows.append([f"`{network}`", *cells, f"{ratio(times):.2f}"])
    rows.append(["Geometric mean", *[""] * len(engines), f"**{mean_ratio(results):.2f}**"])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def chart(results: Results, title: str) -> str:
    """One group of bars per network, each relative to that network's fastest peer."""
    width, left, longest, bar, top = 760, 150, 520, 14, 60
    # One slow engine must not shrink the rest, so a bar stops at this multiple, with an arrowhead.
    limit = min(3.0, max(max(times.values()) / fastest_peer(times) for times in results.values()))
    shapes = [f'<text x="12" y="22" font-size="14" font-weight="bold">{escape(title)}</text>']
    for index, engine in enumerate(engines_in(results)):
        name, colour = ENGINES[engine]
        x = left + 120 * index
        shapes.append(f'<rect x="{x}" y="34" width="12" height="12" fill="{colour}"/>')
        shapes.append(f'<text x="{x + 17}" y="44">{name}</text>')

    y = top
    for network, times in results.items():
        shapes.append(
            f'<text x="{left - 8}" y="{y + len(times) * bar / 2 + 3}" text-anchor="end">{escape(network)}</text>'
        )
        for engine in (engine for engine in ENGINES if engine in times):
            relative = times[engine] / fastest_peer(times)
            length, tip = longest * min(relative, limit) / limit, 8 if relative > limit else 0
            outline = f"M{left} {y}h{length:.1f}l{tip} {bar / 2 - 1}l{-tip} {bar / 2 - 1}H{left}z"
            shapes.append(f'<path d="{outline}" fill="{ENGINES[engine][1]}"/>')
            label = f"{times[engine]:.3g} ms"
            shapes.append(f'<text x="{left + length + tip + 4:.1f}" y="{y + bar - 4}" font-size="10">{label}</text>')
            y += bar
        y += 10

    par = f"{left + longest / limit:.1f}"
    shapes.insert(0, f'<path d="M{par} {top - 4}V{y}" stroke="#999" stroke-dasharray="3"/>')
    shapes.append(f'<text x="{par}" y="{y + 14}" text-anchor="middle">fastest peer</text>')
    font = 'font-family="sans-serif" font-size="12"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {y + 26}" {font}>'
    return "\n".join([head, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>", ""])
