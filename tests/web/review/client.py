"""An HTTP client for the review pages, which runs no JavaScript."""

import re
from functools import cached_property
from urllib.parse import urljoin

import requests
from bs4 import BeautifulSoup

from tests.web.server import get_token


class ParsedPage:
    def __init__(self, response):
        self.status, self.url, self.text = response.status_code, response.url, response.text

    @cached_property
    def soup(self):
        return BeautifulSoup(self.text, "html.parser")

    def select_texts(self, selector):
        return [" ".join(element.get_text(" ").split()) for element in self.soup.select(selector)]

    def __getitem__(self, selector):
        return " ".join(self.select_texts(selector))

    @property
    def alias(self):
        return re.search(r"/(?:answers|groups|submissions)/(\w+)", self.url)[1]


class ReviewClient:
    def __init__(self, server, login):
        self.server, self.session = server, requests.Session()
        self.session.headers.update(Accept="text/html", Authorization=f"token {get_token(login)}")

    def get(self, path):
        self.page = ParsedPage(self.session.get(urljoin(self.server.url, path), timeout=120))
        return self.page

    def follow_link(self, text):
        """Load the first link whose text contains `text`."""
        links = (a for a in self.page.soup.select("main a") if text in a.get_text())
        return self.get(next(links)["href"])

    def submit_form(self, do, **fields):
        """Post `fields` to the current page, with the hidden fields that it contains."""
        hidden = dict(
            re.findall(r'name="(version|attempt_id|request_id)" value="(\w+)"', self.page.text)
        )
        data = hidden | {"do": do} | fields
        self.page = ParsedPage(self.session.post(self.page.url, data, timeout=120))
        return self.page

    def click_button(self, text, **fields):
        """Submit the form of the first button whose label contains `text`, as a browser would."""
        buttons = self.page.soup.select("main form button")
        button = next(each for each in buttons if text in " ".join(each.get_text().split()))
        form, pairs = button.find_parent("form"), []
        for field in form.select("input[name], textarea[name], button[name]"):
            is_unchecked = field.get("type") == "checkbox" and not field.has_attr("checked")
            is_other_button = field.name == "button" and field is not button
            if not (is_unchecked or is_other_button or field["name"] in fields):
                default = "on" if field.get("type") == "checkbox" else field.get_text()
                value = field.get("value", default)
                pairs.append((field["name"], value))
        url = urljoin(self.page.url, form.get("action", ""))
        self.page = ParsedPage(self.session.post(url, [*pairs, *fields.items()], timeout=120))
        return self.page
