"""A browser tab that notes what a user should never meet."""

import os
from pathlib import Path

TIMEOUT_MS = int(os.environ.get("BROWSER_TIMEOUT_MS", 180_000))
WIDE, NARROW = {"width": 1200, "height": 800}, {"width": 380, "height": 800}
DROP = """(target, files) => {
    const dataTransfer = new DataTransfer();
    for (const [name, text] of Object.entries(files))
        dataTransfer.items.add(new File([text], name));
    const drop = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
    target.dispatchEvent(drop);
}"""
CUT_OFF = """[...document.querySelectorAll(".scroll")]
    .filter(box => box.scrollWidth > box.clientWidth).map(box => box.innerText.slice(0, 80))"""


class Visit:
    def __init__(self, browser, url, **options):
        self.url = url
        self.refusals = set()  # the error statuses that the test provokes
        self.questions, self.agrees, self.typed = [], True, None  # for the browser's dialogs
        self._addresses, self._errors = [], []
        context = browser.new_context(base_url=url, viewport=WIDE, **options)
        context.set_default_timeout(TIMEOUT_MS)
        context.on("request", lambda request: self._addresses.append(request.url))
        self._context = context
        self.page = self.new_tab()

    def new_tab(self):
        page = self._context.new_page()
        page.on("pageerror", lambda error: self._errors.append(str(error)))
        page.on("console", lambda m: m.type == "error" and self._errors.append(m.text))
        page.on("dialog", self._answer)
        return page

    def _answer(self, dialog):
        self.questions.append(dialog.message)
        if self.agrees:
            dialog.accept(self.typed)
        else:
            dialog.dismiss()

    def press(self, name, page=None):
        page = page or self.page
        button = page.get_by_role("button", name=name, exact=True)
        button.or_(page.get_by_role("link", name=name, exact=True)).first.click()

    def choose(self, field, file):
        """Playwright would give a file to a field that is not shown yet."""
        field = self.page.locator(f"[name={field}]")
        field.wait_for()
        field.set_input_files(file)

    def drop(self, files, on="#drop"):
        """`files` has each name's text."""
        self.page.locator(on).wait_for()
        self.page.locator(on).evaluate(DROP, files)

    def look(self, name):
        """The page fits a phone, and no user's text became markup. SCREENSHOTS names a folder."""
        assert self.page.locator("b").count() == 0
        assert "`" not in self.page.locator("body").inner_text()
        for size in (NARROW, WIDE):
            self.page.set_viewport_size(size)
            assert self.page.evaluate("document.documentElement.scrollWidth") <= size["width"]
            assert self.page.evaluate(CUT_OFF) == []
            if folder := os.environ.get("SCREENSHOTS"):
                path = Path(folder, f"{name}-{size['width']}.png")
                self.page.emulate_media(color_scheme="dark" if size == NARROW else "light")
                self.page.screenshot(path=path, full_page=True, caret="initial")

    def end(self):
        self.page.context.close()
        assert [a for a in self._addresses if not a.startswith(self.url + "/")] == []
        provoked = [f"responded with a status of {status}" for status in self.refusals]
        errors = [e for e in self._errors if not any(words in e for words in provoked)]
        assert errors == [], errors
