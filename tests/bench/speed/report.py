"""The figures as Markdown, and as a plot."""

import workloads

ROWS = ["content", "reasoning", "50 calls", *workloads.SIZES]
CORE_TARGET = 6


def number(value):
    return f"{value:,.0f}" if value >= 20 else f"{value:.1f}"


def timing(result):
    """`>` marks a peer that was stopped, and `!` one that did not give the input back."""
    return ">" * result["capped"] + number(result["us"]) + "!" * (result["right"] is False)


def cell(row):
    ours = row["toolgraft"]
    if "stock" not in row:
        return f"none / {timing(ours)}"
    ratio = row["stock"]["us"] / ours["us"]
    shown = f"{'>' * row['stock']['capped']}{f'{ratio:.2f}' if ratio < 1.1 else number(ratio)}x"
    return f"{timing(row['stock'])} / {timing(ours)} ({f'**{shown}**' if ratio < 1 else shown})"


def find(results, format, name):
    return next(row for row in results["parsers"] if (row["format"], row["row"]) == (format, name))


def table(core, releases):
    lines = [["Format", "Text", "Core (to bare loop)", *releases, "transformers"]]
    lines.append(["---"] * len(lines[0]))
    for format in workloads.FORMATS:
        for name in ROWS:
            cost = core[format]["rows"][name]
            rows = [find(results, format, name) for results in releases.values()]
            others = [timing(row["transformers"]) for row in rows if "transformers" in row]
            ratio = round(cost["toolgraft"] / cost["bare"], 1)
            mark = "**" * (ratio > CORE_TARGET)
            own = f"{cost['toolgraft']:.2f} ({mark}{ratio}x{mark})"
            lines.append([f"`{format}`", name, own, *map(cell, rows), "".join(others)])
    return [f"| {' | '.join(line)} |" for line in lines]


def notes(core, releases):
    def most(value):
        return max(map(value, core.values()))

    growth = most(lambda each: each["growth"])
    small, large = (most(lambda each, s=size: each["peak_bytes"][s]) for size in ("1 MB", "40 MB"))
    set_up = most(lambda each: each["set_up"])
    yield f"- A delta of a 4 MB argument costs at most {growth:.2f} times one of a 40 KB argument."
    yield f"- Set-up with 100 tools and a 1 MB prompt takes at most {set_up:.0f} µs."
    yield f"- Peak memory is {small:,} bytes over 1 MB of argument, {large:,} over 40 MB."
    for name, results in releases.items():
        stock, ours = (results["latency"][side] for side in ("stock", "toolgraft"))
        waits = [
            f"{number(side['median_ms'])} ms (worst {number(side['worst_ms'])})"
            for side in (stock, ours)
        ]
        yield (
            f"- {name}: the unused entry point takes {results['entry_point']:.0f} ms. Beside the "
            f"file write, a small request takes {waits[0]} with stock, "
            f"and {waits[1]} with toolgraft."
            + " Stock gets the write wrong." * (not stock["right"])
            + " toolgraft gets the write wrong." * (not ours["right"])
        )


def markdown(core, releases):
    return "\n".join([*table(core, releases), "", *notes(core, releases)])


def plot(releases, path):
    from matplotlib import figure, rc_context

    canvas = figure.Figure(figsize=(11, 3.4), layout="constrained")
    panels = canvas.subplots(1, len(releases), sharey=True, squeeze=False)[0]
    for axes, (name, results) in zip(panels, releases.items(), strict=True):
        for format, color in zip(workloads.FORMATS, ("C0", "C1", "C2", "C3"), strict=True):
            rows = [find(results, format, size) for size in workloads.SIZES]
            for side, style in ("stock", "o--"), ("toolgraft", "s-"):
                if side in rows[0]:
                    costs, label = [row[side]["us"] for row in rows], f"{format}, {side}"
                    axes.plot(list(workloads.SIZES), costs, style, color=color, label=label, ms=4)
                    for size, row in zip(workloads.SIZES, rows, strict=True):
                        if row[side]["capped"]:
                            axes.plot(size, row[side]["us"], "^", color=color, ms=9)
        axes.set(title=name, yscale="log", xlabel="size of the argument", xmargin=0.15)
        axes.grid(axis="y", alpha=0.3)
    panels[0].set_ylabel("CPU µs a delta")
    canvas.legend(*panels[-1].get_legend_handles_labels(), loc="outside right center")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}):
        canvas.savefig(path, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
