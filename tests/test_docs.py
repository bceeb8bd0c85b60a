"""The manual says what nb does."""

import shutil

import examples
import pytest
from conftest import ROOT
from generate import GENERATED

from nbcli.cli import COMMANDS

PAGE = """\
```console
$ export GREETING=hello; false
$ echo $? \\
    $GREETING >&2
stale
$ seq 4
1
...
4
```

```python
open("note", "w").write("from Python")
```

```console
$ cat note
from Python
```

```sh
exit 1
```
"""


@pytest.mark.parametrize("name", GENERATED)
def test_the_reference_is_up_to_date(name):
    assert (ROOT / name).read_text("utf-8") == GENERATED[name](), "run make docs"


@pytest.mark.parametrize("page", examples.PAGES, ids=lambda page: page.name)
def test_the_examples_print_what_the_page_shows(page):
    ran = examples.run_page(page.read_text("utf-8"), str(page))
    wrong = [example for example in ran if not example.holds]
    printed = "".join(f"$ {example.command}\n{example.printed}" for example in wrong)
    shown = "".join(f"$ {example.command}\n{example.shown}" for example in wrong)
    assert printed == shown, "if the new output is right, run docs/generate.py --examples"


def test_stale_output_is_noticed_and_can_be_rewritten():
    assert [example.holds for example in examples.run_page(PAGE, "")] == [True, False, True, True]
    assert examples.refreshed(PAGE, "") == PAGE.replace("stale", "1 hello")


@pytest.mark.skipif(not shutil.which("man"), reason="man is not installed")
def test_the_man_page_renders_without_warnings(nb):
    run = nb.shell(f"man --warnings -l '{ROOT}/docs/nb.1'", env={"LC_ALL": "C", "MANWIDTH": "100"})
    assert run.err == ""
    assert all(f"nb {command} [OPTIONS]" in run.out for command in COMMANDS)
