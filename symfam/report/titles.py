"""The title of a report."""

from symfam.records.density import Density
from symfam.specs import catalog_names, catalog_text


def title_of(density: Density) -> str | None:
    """A catalog entry has its proper name in the comment that heads it. Any other name is the user's own."""
    heading = catalog_text(density.name).partition("\n")[0] if density.name in catalog_names() else ""
    return heading.removeprefix("# ") if heading.startswith("# ") else density.name
