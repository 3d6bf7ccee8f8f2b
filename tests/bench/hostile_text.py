"""Time on hostile text at two sizes, to show that it is linear.

PYTHONPATH=tests/helpers python tests/bench/hostile_text.py [FORMAT...]
"""

import sys
import time

import toolgraft
from toolgraft_tools.testing._hostile import FILLERS, TOOLS, openings
from wire import WITH_CALLS, markers, write

SMALL, LARGE, DELTA = 400_000, 4_000_000, 4096


def seconds(format, text):
    stream, start = toolgraft.stream(format, tools=TOOLS), time.process_time()
    for at in range(0, len(text), DELTA):
        stream.feed(text[at : at + DELTA])
    stream.finish()
    return time.process_time() - start


def main(formats):
    print(f"{'format':16}{'slowest 4 MB':>13}{'to 400 KB':>11}  {'10,000 calls':>12}  slowest text")
    for format in formats:
        opening = write(format, ("f", {"text": "¤"}), content="@").split("@")[1].split("¤")[0]
        call = write(format, ("f", {"text": "x"}))
        fillers = [*FILLERS, *(marker[:-1] for marker in markers(format)[:3]), "```\n", "` "]
        fillers += [opening, f"`{opening}` ", f"a {opening}", f"```\n{call}\n", f"{call} a"]
        texts = {(place, f): start for place, start in openings(format).items() for f in fillers}

        def cost(key, size, format=format, texts=texts):
            return seconds(format, texts[key] + key[1] * (size // len(key[1])))

        def expected(key, cost=cost):
            # Repairs have a budget, so some texts start slowly and then cost almost nothing.
            small = cost(key, SMALL)
            return small + 10 * (small - cost(key, SMALL // 10))

        slowest = max(texts, key=expected)
        small, large = cost(slowest, SMALL), cost(slowest, LARGE)
        calls = seconds(format, write(format, *[("f", {"text": "x"})] * 10_000))
        print(
            f"{format:16}{large:12.2f}s{large / small:10.1f}x{calls:13.2f}s  {slowest}", flush=True
        )


if __name__ == "__main__":
    main(sys.argv[1:] or WITH_CALLS)
