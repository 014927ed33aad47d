"""The page's delay on a live microphone, and the time and memory that it takes for a long file."""

import argparse
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
import soundfile
from playwright.sync_api import Page, expect, sync_playwright

sys.path.append(str(Path(__file__).parents[1] / "server"))
from launching import VOXSIEVE, running

SAMPLE = Path(__file__).parents[2] / "samples/noisy.flac"
FLAGS = [
    "--disable-gpu",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--mute-audio",
    "--use-fake-device-for-media-stream",
]
SETTLING_SECONDS = 5
SAMPLE_DELAYS = """async ([seconds, isPage]) => {
  let read = () => parseInt(document.getElementById("delay").textContent);
  if (!isPage) {
    const { denoise } = await import("./static/voxsieve.js");
    const clean = await denoise(await navigator.mediaDevices.getUserMedia({ audio: true }));
    read = () => clean.delayMs;
  }
  const delays = [];
  setInterval(() => delays.push(read()), 100);
  await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
  return delays;
}"""


def measure_delay(page: Page, seconds: float, is_page: bool) -> None:
    if is_page:
        page.click("#speak")
        page.wait_for_selector("[data-state=live]")
    delays = page.evaluate(SAMPLE_DELAYS, [SETTLING_SECONDS + seconds, is_page])
    delays = np.array(delays[10 * SETTLING_SECONDS :])
    print(
        f"{'page' if is_page else 'module alone'}: delay median {np.median(delays):.0f} ms, "
        f"most {delays.max():.0f} ms, waits for a late answer {np.sum(np.diff(delays) > 0)}"
    )
    page.reload()


def measure_file(page: Page, path: Path) -> None:
    start = time.perf_counter()
    page.set_input_files("#file", path)
    expect(page.locator("#title")).to_have_text(path.name, timeout=600_000)
    seconds = time.perf_counter() - start
    family = psutil.Process().children(recursive=True)
    renderers = [child for child in family if "--type=renderer" in " ".join(child.cmdline())]
    largest = max(renderer.memory_full_info().uss for renderer in renderers)
    print(f"{page.inner_text('#details')}: shown in {seconds:.1f} s, tab {largest / 1e6:.0f} MB")
    page.reload()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=20, help="of each live measurement")
    parser.add_argument("--minutes", type=float, default=10, help="of the long file")
    arguments = parser.parse_args()
    audio, rate = soundfile.read(SAMPLE, dtype="int16")
    with (
        tempfile.TemporaryDirectory() as folder,
        sync_playwright() as playwright,  # First, or the browser would be kept to one core.
        running(VOXSIEVE) as (port, _),
    ):
        microphone, long_file = Path(folder, "microphone.wav"), Path(folder, "long.wav")
        soundfile.write(microphone, audio, rate)
        soundfile.write(long_file, np.resize(audio, round(arguments.minutes * 60 * rate)), rate)
        flags = [*FLAGS, f"--use-file-for-fake-audio-capture={microphone}"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(permissions=["microphone"])
        page.goto(f"http://127.0.0.1:{port}/")
        print(f"Chromium {browser.version}")
        for is_page in (False, True):
            page.wait_for_selector("[data-state=idle]")
            measure_delay(page, arguments.seconds, is_page)
        for path in (SAMPLE, long_file):
            page.wait_for_selector("[data-state=idle]")
            measure_file(page, path)
        browser.close()


if __name__ == "__main__":
    main()
