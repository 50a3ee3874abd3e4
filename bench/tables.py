"""Prints Markdown tables, in the form that docs/benchmarks.md has them."""


def print_head(*titles: object, labels: int = 1) -> None:
    """The first `labels` columns hold text, and the others figures."""
    print()
    print_row(*titles)
    print("|" + "---|" * labels + "--:|" * (len(titles) - labels))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
