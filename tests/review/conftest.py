from browser import browser, markup, page  # noqa: F401  (fixtures)
