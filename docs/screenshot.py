"""Regenerates matrix.png. It needs the `test` extra, and Chromium on PATH."""

import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

MODEL, RELEASE = "moonshotai/Kimi-K2.5", "sglang 0.5.9"
WORDS = [
    *("deepseek-ai/deepseek-v3", "google/gemma-4", "zai-org/glm-4.7", "zai-org/glm-5"),
    *("minimaxai/minimax-m2", "kimi-k2-thinking", "kimi-k2.", "kimi-k3", "qwen/qwen3.6"),
]


@contextmanager
def chromium():
    names = "chromium", "chromium-browser", "google-chrome"
    path = next(filter(None, map(shutil.which, names)), None)
    if path is None:
        raise RuntimeError(f"None of {', '.join(names)} is on PATH; install one.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=path, args=["--disable-gpu", "--disable-quic"]
        )
        try:
            yield browser
        finally:
            browser.close()


def main():
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        command = ["toolgraft", "matrix", *WORDS, "--side", "stock", "--html", folder]
        command += ["--engine", "sglang>=0.5.9", "--engine", "vllm>=0.19"]
        subprocess.run([sys.executable, "-m", *command], check=True, stdout=subprocess.DEVNULL)
        page = browser.new_page(viewport={"width": 1680, "height": 1200})
        page.goto(Path(folder, "index.html").as_uri())
        page.check("#measured")
        page.locator(f'[aria-label^="{MODEL} on {RELEASE}:"]').click()
        page.mouse.move(0, 0)
        page.screenshot(path=Path(__file__).with_name("matrix.png"))


if __name__ == "__main__":
    main()
