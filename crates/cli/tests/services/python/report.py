"""Checks a report in headless Chromium. The arguments are the name of a check and the report's path."""

import os
import shutil
import sys
from pathlib import Path

from playwright.sync_api import Locator, Page, expect, sync_playwright


def open_trial(page: Page, scenario: str) -> Locator:
    page.locator("#scenarios").get_by_role("link", name=scenario, exact=True).click()
    expect(page.locator("#selection")).to_contain_text(f"2 of 14 trials · scenario {scenario}")
    trial = page.locator(".trial").last
    trial.locator("summary").click()
    return trial


def check_errors(page: Page) -> None:
    expect(page.locator("#gate")).to_contain_text("2 of 14 trials are errored or unscored")
    expect(page.locator("#gate")).to_contain_text("66.7%, below 80.0%")
    expect(page.locator("#change")).to_contain_text("Better on 4")
    expect(page.locator("#scenarios tr").first).to_contain_text("0 of 2, 2 not scored")
    expect(page.locator(".trial").first).to_contain_text("never ran: contains: done")
    expect(page.locator(".trial").first).to_contain_text("never ran: message: Thanks")

    trial = open_trial(page, "refund")
    expect(trial).to_contain_text("""refund · never ran{"name":"O'Brien","id":9007199254740993}""")
    expect(trial).to_contain_text("PersonaA customer.GoalsIs helpful")
    expect(trial).to_contain_text("/trials.db")
    expect(open_trial(page, "quiet")).to_contain_text("it printed nothing")
    expect(open_trial(page, "rude").locator("b.failed", has_text="tact")).to_have_text("· tact 2 (needs 4)")
    expect(open_trial(page, "dump")).to_contain_text("2999")
    assert page.evaluate("document.body.scrollHeight") < 4000
    expect(open_trial(page, "markup")).to_contain_text("<script>window.ran = true</script>")
    assert page.locator("img").count() == 0
    assert page.evaluate("window.ran") is None

    summary = open_trial(page, "שלום (1)").locator("summary")
    name_box, number_box = summary.locator("bdi").bounding_box(), summary.get_by_text("#2").bounding_box()
    assert name_box and number_box
    assert name_box["x"] < number_box["x"]
    page.get_by_role("link", name="Link to this trial").click()
    page.reload()
    expect(page.locator(".trial[open] summary")).to_contain_text("שלום (1) #2")


def check_teams(page: Page) -> None:
    expect(page.locator("#ranking tr td:first-child")).to_have_text(["1. good.yaml", "2. poor.yaml", "3. flaky.yaml"])
    expect(page.locator("#ranking")).to_contain_text("good.yaml is better than poor.yaml")
    expect(page.locator("#ranking")).to_contain_text("+66.7 points")
    expect(page.locator("#ranking")).to_contain_text("good.yaml is not shown to be better than flaky.yaml")
    page.locator("#ranking").get_by_role("link", name="12").click()
    expect(page.locator(".trial")).to_have_count(6)
    page.get_by_label("Team").select_option("poor.yaml")
    expect(page.locator(".trial > summary > b")).to_have_text(["failed", "failed"])


def check_large(page: Page) -> None:
    expect(page.locator(".trial")).to_have_count(100)
    page.locator("#more-trials").click()
    expect(page.locator(".trial")).to_have_count(200)
    page.get_by_role("link", name="List the disagreements").click()
    expect(page.locator("#selection")).to_contain_text("100 of 10000")
    page.get_by_role("link", name="Show all").click()
    expect(page.locator("#selection")).to_have_text("10000 of 10000 trials")
    page.get_by_label("Search").fill("reference r9999")
    expect(page.locator(".trial[open]")).to_contain_text("Reference R9999.", timeout=30_000)


def save_screenshot(page: Page, name: str) -> None:
    if directory := os.environ.get("CONSORT_SCREENSHOTS"):
        clip_height = min(page.evaluate("document.body.scrollHeight"), 2400)
        width = page.evaluate("innerWidth")
        path = Path(directory, f"{sys.argv[1]}-{name}.png")
        page.screenshot(path=path, full_page=True, clip={"x": 0, "y": 0, "width": width, "height": clip_height})


with sync_playwright() as playwright:
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on the path"
    browser = playwright.chromium.launch(executable_path=chromium)
    desktop = browser.new_page()
    phone = browser.new_page(viewport={"width": 375, "height": 700}, color_scheme="dark")
    problems: list[str] = []
    for name, page in {"desktop": desktop, "phone": phone}.items():
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.on("console", lambda message: problems.append(message.text))
        page.goto(Path(sys.argv[2]).as_uri())
        expect(page.locator(".trial[open] h4").first).to_be_visible()
        save_screenshot(page, name)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name
    assert phone.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 22, 26)"
    {"errors": check_errors, "teams": check_teams, "large": check_large}[sys.argv[1]](desktop)
    assert problems == [], problems
print("ok")
