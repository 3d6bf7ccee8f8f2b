"""Remakes matrix.png. It needs `pip install playwright`, and Chromium on PATH."""

import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

MODEL, RELEASE, CASE = "moonshotai/Kimi-K2.5", "sglang 0.5.9", "no-closing-think"
WORDS = ["deepseek-v3.2", "deepseek-v4", "gemma-4-31b", "glm-4.7", "gpt-oss", "kimi", "minimax-m2"]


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
        subprocess.run([sys.executable, "-m", *command], check=True, stdout=subprocess.DEVNULL)
        page = browser.new_page(viewport={"width": 1440, "height": 860}, device_scale_factor=1.25)
        page.goto(Path(folder, "index.html").as_uri())
        page.get_by_label(f"{MODEL} on {RELEASE}:").click()
        page.locator("details[open] summary").click()
        page.get_by_text(CASE, exact=True).click()
        page.locator("#detail").evaluate("panel => panel.scrollTo(0, 0)")
        page.mouse.move(0, 0)
        page.screenshot(path=Path(__file__).with_name("matrix.png"))


if __name__ == "__main__":
    main()
