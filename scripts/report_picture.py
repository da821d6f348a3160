"""Remake the README's picture from a run of examples/release: `python scripts/report_picture.py`."""

import io
import shutil
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import tailgate
from tailgate.views.html import to_html
from tailgate.views.sections.report import report_document

ROOT = Path(__file__).parent.parent
WIDTH = 1044

html = to_html(report_document(tailgate.run(ROOT / "examples/release/tailgate.yaml")))
with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": WIDTH, "height": 800}, device_scale_factor=1.5)
    page.set_content(html)
    bottom = page.locator("figure").nth(1).evaluate("plots => plots.getBoundingClientRect().bottom") + 24
    screenshot = page.screenshot(full_page=True, clip={"x": 0, "y": 0, "width": WIDTH, "height": bottom})
Image.open(io.BytesIO(screenshot)).quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(
    ROOT / "docs/images/report.png", optimize=True
)
