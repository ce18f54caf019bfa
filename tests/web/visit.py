"""A browser tab that notes what a user should never meet."""

import os
from pathlib import Path

PATIENCE_MS = 180_000
WIDE, NARROW = {"width": 1200, "height": 800}, {"width": 380, "height": 800}


class Visit:
    def __init__(self, browser, url):
        self.url = url
        self.refusals = set()  # the error statuses that the test provokes
        self._addresses, self._errors = [], []
        context = browser.new_context(base_url=url, viewport=WIDE)
        context.set_default_timeout(PATIENCE_MS)
        context.on("request", lambda request: self._addresses.append(request.url))
        self.page = context.new_page()
        self.page.on("pageerror", lambda error: self._errors.append(str(error)))
        self.page.on("console", lambda m: m.type == "error" and self._errors.append(m.text))
        self.page.on("dialog", lambda dialog: dialog.accept())

    def press(self, name):
        button = self.page.get_by_role("button", name=name, exact=True)
        button.or_(self.page.get_by_role("link", name=name, exact=True)).first.click()

    def look(self, name):
        """The page fits a phone, and no user's text became markup. SCREENSHOTS names a folder."""
        assert self.page.locator("b").count() == 0
        for size in (NARROW, WIDE):
            self.page.set_viewport_size(size)
            assert self.page.evaluate("document.documentElement.scrollWidth") <= size["width"]
            if folder := os.environ.get("SCREENSHOTS"):
                path = Path(folder, f"{name}-{size['width']}.png")
                self.page.screenshot(path=path, full_page=True, caret="initial")

    def end(self):
        self.page.context.close()
        assert [a for a in self._addresses if not a.startswith(self.url + "/")] == []
        provoked = [f"responded with a status of {status}" for status in self.refusals]
        assert [e for e in self._errors if not any(words in e for words in provoked)] == []
