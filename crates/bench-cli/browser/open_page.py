"""Opens a URL in Chromium until a text is visible, and prints the seconds and the number of requests as JSON."""

import json
import shutil
import statistics
import sys

from playwright.sync_api import Browser, sync_playwright

ROUND_COUNT = 5
# Measured in the page, from the start of its navigation. The time is that of the frame after the text appears.
MEASURE = """(text) => new Promise((resolve) => {
    const findRegions = () => [...document.querySelectorAll("main, nav, #trials")];
    const isShown = () => findRegions().some((element) => element.textContent.includes(text));
    const finish = (requests) => setTimeout(() => resolve([performance.now() / 1000, requests]));
    const countRequests = () => performance.getEntriesByType("resource").length + 1;
    const check = () => isShown() ? finish(countRequests()) : requestAnimationFrame(check);
    requestAnimationFrame(check);
})"""


def measure_opening(browser: Browser, url: str, text: str) -> tuple[float, int]:
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(url, wait_until="commit")
        seconds, request_count = page.evaluate(MEASURE, text)
        return seconds, request_count


with sync_playwright() as playwright:
    chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    times, request_counts = zip(*(measure_opening(chromium, *sys.argv[1:3]) for _ in range(ROUND_COUNT)), strict=True)
    print(json.dumps({"seconds": statistics.median(times), "requests": max(request_counts)}))
