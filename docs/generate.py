"""Write docs/commands.md and docs/nb.1 from the commands."""

import argparse

import examples
import picture
import reference

GENERATED = {"docs/commands.md": reference.markdown, "docs/nb.1": reference.man_page}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--examples",
        action="store_true",
        help="also redo the pictures and the output in the pages' console blocks, from real runs; "
        "output that has a line `...` stays",
    )
    arguments = parser.parse_args()
    for name, text_of in GENERATED.items():
        (examples.ROOT / name).write_text(text_of(), "utf-8")
    if arguments.examples:
        for page in examples.PAGES:
            page.write_text(examples.refreshed(page.read_text("utf-8"), str(page)), "utf-8")
        (examples.ROOT / "docs/explain.svg").write_text(picture.explain_picture(), "utf-8")
        (examples.ROOT / "docs/label.svg").write_text(picture.label_picture(), "utf-8")


if __name__ == "__main__":
    main()
