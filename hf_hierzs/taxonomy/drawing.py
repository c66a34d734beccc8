"""The taxonomy as a tree of text."""

from collections.abc import Iterator, Sequence

from .graph import SEPARATOR, LabelGraph


def draw(taxonomy: LabelGraph, depth: int | None = None, ascii_only: bool = False) -> Iterator[str]:
    """Yield the lines of the tree down to `depth`.

    A label with several parents shows its children once, so the drawing grows with the edges, not the paths.
    """
    fork, last, stem = ("|-- ", "`-- ", "|   ") if ascii_only else ("├── ", "└── ", "│   ")
    opened: set[int] = set()

    def branch(members: Sequence[int], margin: str, level: int) -> Iterator[str]:
        for position, index in enumerate(members, start=1):
            label, children = taxonomy.labels[index], taxonomy.children[index]
            joint, inset = ("", "") if level == 1 else (last, "    ") if position == len(members) else (fork, stem)
            is_path = label.id == label.name or label.id.endswith(SEPARATOR + label.name)
            text = margin + joint + (label.name if is_path else f"{label.name} [{label.id}]")
            if children and index in opened:
                yield f"{text} (children shown above)"
            elif children and level == depth:
                yield f"{text} (+{len(children):,})"
            else:
                opened.add(index)
                yield text
                yield from branch(children, margin + inset, level + 1)

    return branch(taxonomy.top.tolist(), "", 1)
