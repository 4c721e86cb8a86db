"""Tables and plots, printed as they are measured and then written into the manual."""

import re
from contextlib import contextmanager
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
OURS, THEIRS, INK = "#d6336c", "#adb5bd", "#768390"  # they read on a light and on a dark page


class Report:
    def __init__(self, *, publishes):
        self.publishes = publishes

    @contextmanager
    def table(self, name, *columns):
        """Yields the function that adds a row. `name` marks its place in benchmarks.md."""
        lines = []

        def add(*cells):
            lines.append("| " + " | ".join(map(_text, cells)) + " |")
            print(lines[-1], flush=True)

        print()
        add(*columns)
        lines.append("|---" * len(columns) + "|")
        yield add
        if self.publishes:
            page, mark = DOCS / "benchmarks.md", f"<!-- {name} -->\n"
            old_table = re.escape(mark) + r"(\|.*\n)*"
            text, count = re.subn(
                old_table, lambda _: mark + "\n".join(lines) + "\n", page.read_text()
            )
            assert count == 1, f"{page} must have {mark.strip()} once"
            page.write_text(text)

    def plot(self, name, unit, figures):
        if not self.publishes:
            return
        from matplotlib import pyplot

        style = dict.fromkeys(("text.color", "axes.labelcolor", "ytick.color"), INK)
        with pyplot.rc_context({**style, "svg.fonttype": "none", "svg.hashsalt": name}):
            figure, axes = pyplot.subplots(figsize=(7, 0.6 + 0.4 * len(figures)), layout="tight")
            colours = [OURS if label.startswith("giftroom") else THEIRS for label in figures]
            bars = axes.barh(list(figures), list(figures.values()), color=colours)
            axes.bar_label(bars, fmt="{:,.0f}", padding=4)
            axes.set(xlabel=unit, xticks=[], xlim=(0, 1.15 * max(figures.values())))
            axes.tick_params(length=0)
            axes.invert_yaxis()
            axes.spines[:].set_visible(False)
            figure.savefig(DOCS / f"{name}.svg", transparent=True, metadata={"Date": None})


def _text(cell):
    return cell if isinstance(cell, str) else f"{cell:,.0f}"
