"""A page object for the inspector, which locates elements by role and label."""

# Lazy, so that the browser tests can be collected without Playwright. They import `expect` from here,
# because pytest resolves every lazy import of a test module or conftest.py during collection.
lazy from playwright import sync_api


def expect(target):
    """Return Playwright's assertions for `target`."""
    return sync_api.expect(target)


class Inspector:
    def __init__(self, page, origin):
        self.page = page
        self.request_list = page.get_by_role("listbox", name="Requests")
        self.rows = self.request_list.get_by_role("option")
        self.selected = self.request_list.get_by_role("option", selected=True)
        self.account_filter = page.get_by_role("combobox", name="Filter by account")
        self.default_select = page.get_by_label("Default scenario")
        self.reply_box = page.get_by_role("form", name="Reply as the model")
        self.detail = page.get_by_role("region", name="Selected request")
        self.panel = page.get_by_role("tabpanel")
        self.frames = page.locator("#frames details")
        self.reply = page.get_by_role("region", name="Reply")
        self.status = self.reply.get_by_role("status")
        self.toast = page.locator("#toast")
        #: Chromium logs every failed load as an error. Failures under these path prefixes are ignored.
        self.allowed_failure_paths = ["/v1/"]
        self._origin = origin
        self._console_messages, self._page_errors, self._request_urls = [], [], []
        page.on("console", lambda message: self._console_messages.append(message))
        page.on("pageerror", lambda error: self._page_errors.append(str(error)))
        page.on("request", lambda request: self._request_urls.append(request.url))

    def get_errors(self):
        """Return uncaught exceptions, console errors and warnings, and cross-origin request URLs."""
        console_errors = [
            f"{message.text} at {message.location['url']}"
            for message in self._console_messages
            if message.type in ("error", "warning") and not self._is_expected_failure(message)
        ]
        external_urls = [
            url
            for url in self._request_urls
            if not url.removeprefix("blob:").startswith((f"{self._origin}/", "data:"))
        ]
        return self._page_errors + console_errors + external_urls

    def _is_expected_failure(self, message):
        return message.text.startswith("Failed to load resource") and any(
            message.location["url"].startswith(self._origin + path) for path in self.allowed_failure_paths
        )

    def get_button(self, name):
        return self.page.get_by_role("button", name=name)

    def get_field(self, label):
        return self.page.get_by_label(label, exact=True)

    def open_view(self, view):
        self.page.get_by_role("navigation").get_by_role("link", name=view).click()

    def open_tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def get_account_card(self, name):
        return self.page.get_by_role("listitem").filter(has=self.page.get_by_role("heading", name=name))

    def close_dialog(self, button_name, amount=None):
        dialog = self.page.get_by_role("dialog")
        if amount is not None:
            dialog.get_by_label("Amount in USD").fill(amount)
        dialog.get_by_role("button", name=button_name).click()

    def try_scenario(self, name, api="chat", stream=True):
        self.get_field("Scenario").select_option(name)
        self.get_field("Format").select_option(api)
        self.get_field("Stream").set_checked(stream)
        self.get_button("Send").click()

    def choose_account(self, name_or_key):
        self.account_filter.fill(name_or_key)
        self.account_filter.press("Enter")

    def choose_fault(self, name):
        self.page.get_by_role("combobox", name="Fault", exact=True).select_option(name)

    def download_scenario(self, directory):
        with self.page.expect_download() as download:
            self.get_button("Download as scenario").click()
        file = directory / download.value.suggested_filename
        download.value.save_as(file)
        return file

    def press_keys(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def focus_with_tab_key(self, target):
        """Press Tab until `target` has the focus."""
        expect(target).to_be_visible()
        for _ in range(40):
            if target.evaluate("node => node === document.activeElement"):
                return
            self.press_keys("Tab")
        raise AssertionError(f"{target} was not focused after 40 presses of Tab")


def get_property_value(scope, name):
    """Return the locator of the value for `name` in a description list within `scope`."""
    return scope.locator(f"dt:text-is('{name}') + dd")
