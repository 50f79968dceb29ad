"""Draw docs/speed.svg from the tables in docs/performance.md. Needs matplotlib."""

from collections.abc import Iterator
from pathlib import Path

from matplotlib import pyplot

DOCS = Path(__file__).parent.parent / "docs"
# The sections whose first table is drawn, each with its label and its colour.
SECTIONS = {
    "Whole queries": ("Tables in memory", "#d9480f"),
    "From files": ("Straight from Parquet", "#1971c2"),
}


def speed_ups(section: str) -> Iterator[tuple[str, float]]:
    """Each suite, and its figure under `Hot`."""
    text = (DOCS / "performance.md").read_text().split(f"\n## {section}\n")[1]
    table = next(block for block in text.split("\n\n") if block.startswith("|"))
    header, _, *rows = ([cell.strip() for cell in line.split("|")] for line in table.splitlines())
    for row in rows:
        yield row[header.index("Suite")], float(row[header.index("Hot")].strip("*x"))


def main() -> None:
    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "speed"}
    figure, axes = pyplot.subplots(figsize=(7.5, 4), layout="constrained")
    names: list[str] = []
    for section, (label, colour) in SECTIONS.items():
        suites, ratios = zip(*speed_ups(section), strict=True)
        places = range(len(names), len(names) + len(suites))
        axes.bar_label(axes.barh(places, ratios, color=colour, label=label), fmt="%.1fx", padding=3)
        names += suites
    axes.axvline(1, color="black", linewidth=1, label="The fastest peer")
    axes.set_yticks(range(len(names)), names)
    axes.set_xlabel("Speed-up on two cores: geometric mean of hot runs")
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
