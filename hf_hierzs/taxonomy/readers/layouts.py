"""The layouts that can be asked for by name."""

LAYOUTS = (
    "nested",
    "records",
    "paths",
    "outline",
    "flat",
    "parents",
    "levels",
    "codes",
    "edges",
    "child-parent",
    "skos",
    "obo",
)


def check_layout(layout: str | None) -> None:
    if layout is not None and layout not in LAYOUTS:
        raise ValueError(f"There is no layout {layout!r}. Choose from: {', '.join(LAYOUTS)}.")
