"""Opening a report in headless Chromium, and finding the text that a reader could not read."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DESKTOP, PHONE = 1280, 375

FAULTS = """() => {
  const faults = [], page = document.documentElement;
  if (page.scrollWidth > page.clientWidth) faults.push("the page scrolls sideways");
  for (const cell of document.querySelectorAll("th, td, p, dd, dt, h2, figcaption"))
    if (cell.scrollWidth > cell.clientWidth + 1) faults.push(`spills: ${cell.textContent}`);
  for (const svg of document.querySelectorAll("svg")) {
    const frame = svg.getBoundingClientRect(), scale = frame.width / svg.viewBox.baseVal.width;
    const texts = [...svg.querySelectorAll("text")].map(t => [t, t.getBoundingClientRect()]);
    const slack = 1.5 * scale;  // a box is a little taller than its letters
    texts.forEach(([text, a], place) => {
      if (parseFloat(getComputedStyle(text).fontSize) * scale < 8.5)
        faults.push(`too small: ${text.textContent}`);
      if (a.left < frame.left - slack || a.right > frame.right + slack ||
          a.top < frame.top - slack || a.bottom > frame.bottom + slack)
        faults.push(`clipped: ${text.textContent}`);
      for (const [other, b] of texts.slice(0, place))
        if (Math.min(a.right, b.right) - Math.max(a.left, b.left) > slack &&
            Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > slack)
          faults.push(`overlap: ${text.textContent} / ${other.textContent}`);
    });
  }
  return faults;
}"""


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        # Chromium will not start its sandbox as root.
        browser = playwright.chromium.launch(
            executable_path=CHROMIUM, chromium_sandbox=os.geteuid() != 0
        )
        yield browser
        browser.close()


def visit(browser, file, width):
    """The page, and its faults: unreadable text, requests, and whatever the console says."""
    page, faults = browser.new_page(viewport={"width": width, "height": 900}, offline=True), []
    address = file.resolve().as_uri()

    def note(request):
        if request.url != address and not request.url.startswith("data:"):
            faults.append(f"request: {request.url}")

    page.on("request", note)
    page.on("console", lambda message: faults.append(f"console: {message.text}"))
    page.goto(address)
    return page, faults + page.evaluate(FAULTS)
