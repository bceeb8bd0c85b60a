import stat
from base64 import b64encode
from hashlib import sha256

import pytest
from conftest import made_up
from selectolax.lexbor import LexborHTMLParser
from test_eval import write_rows

import nbcli

HOSTILE = '"><img src=x><script>alert(1)</script>'


def opened(nb, name="page.html"):
    """The page, once it is known to be private, inert and self-contained."""
    path = nb.folder / name
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    page = LexborHTMLParser(path.read_text(encoding="utf-8"))
    assert not page.css("script, img, link, [src], [style], [href]:not([href^='#'])")
    policy = page.css_first("meta[http-equiv]").attributes["content"]
    style = page.css_first("style").text()
    assert "default-src 'none'" in policy and "url(" not in style
    assert b64encode(sha256(style.encode()).digest()).decode() in policy
    return page


@pytest.fixture
def model(nb):
    pairs = [("spam", "cheap pills script"), ("ham", "lunch at noon")]
    nbcli.train(pairs).save(nb.folder / "nb-model.json")


def test_evidence_is_highlighted_in_the_whole_text(nb, model):
    text = f"Cheap PILLS\nfor lunch {HOSTILE}"
    run = nb("explain", "--html", "page.html", "--unknown", "ignore", stdin=text)
    assert "log odds" in run.out and "page.html" in run.err
    page = opened(nb)
    assert page.css_first(".document").text() == text
    assert {m.text() for m in page.css(".document mark.for")} == {"Cheap", "PILLS", "script"}
    assert [m.text() for m in page.css(".document mark.against")] == ["lunch"]
    assert "Without" in page.text() and "log odds" in page.css_first("table").text()


def test_overlapping_words_are_shown_once(nb):
    text = "วันนี้อากาศดีมาก"
    nbcli.train([("a", text), ("b", "สินค้าราคาถูก")]).save(nb.folder / "nb-model.json")
    nb("explain", "--html", "page.html", stdin=text)
    document = opened(nb).css_first(".document")
    assert document.text() == text and document.css("mark")


def test_several_documents_share_a_page(nb, model):
    nb.write("inbox/<img src=x>.txt", "cheap \x1b[31m pills")
    nb.write("inbox/empty.txt", "")
    assert nb("explain", "-q", "inbox", "--html", "page.html").out == ""
    page = opened(nb)
    assert [h.text() for h in page.css("h2")] == ["inbox/<img src=x>.txt", "inbox/empty.txt"]
    assert all(page.css(link.attributes["href"]) for link in page.css("a"))
    assert "\x1b" not in page.text()


def test_a_row_has_bars_either_side_of_zero(nb):
    rows = [("yes", "sun", "dry"), ("yes", "sun", "dry"), ("no", "rain", "wet")]
    nb("train", write_rows(nb, "rows.csv", rows, ("label", "sky", "field")))
    nb("explain", "--set", "sky=sun", "--set", "field=wet", "--html", "page.html")
    page = opened(nb)
    assert page.css_first("rect.for").attributes["x"] == "50.0%"
    assert float(page.css_first("rect.against").attributes["x"][:-1]) < 50


def test_the_report_has_plots_and_escapes_labels(nb):
    pairs = made_up(120, own_share=0.1)
    rows = [(HOSTILE if label == "ham" else label, f"{HOSTILE} {text}") for label, text in pairs]
    write_rows(nb, "data.csv", rows)
    asked = "--folds", 3, "--max-false-positives", "5%", "--html", "page.html"
    (found,) = nb.json("eval", "data.csv", *asked)
    page = opened(nb)
    assert len(page.css("svg.plot")) == 2
    assert sum(int(td.text() or 0) for td in page.css(".matrix td")) == len(rows)
    for part in HOSTILE, f"{found['accuracy']:.1%}", "--threshold spam=", "Worst mistakes":
        assert part in page.text()


def test_only_a_page_that_is_no_input_is_replaced(nb, model):
    kept = {"notes.txt": "notes", "inbox/mail.html": "<html>cheap pills</html>"}
    for name, content in kept.items():
        nb.write(name, content)
    (nb.folder / "link.html").symlink_to("inbox/mail.html")
    for name in "nb-model.json", *kept, "link.html", "inbox", "missing/page.html":
        assert name in nb.refuses("explain", "inbox", "--html", name)
    assert "inputs" in nb.refuses("eval", "spam=inbox/mail.html", "--html", "link.html")
    nb.shell("nb explain --html link.html < inbox/mail.html", status=2)
    assert all((nb.folder / name).read_text() == content for name, content in kept.items())
    for text in "lunch", "pills":
        nb("explain", "--html", "page.html", stdin=text)
        assert opened(nb).css_first(".document").text() == text


LONG = [f"Customer_Support/Tier_2/Payments_and_Subscriptions/{end}" for end in ("Billing", "Tax")]


def test_a_class_has_one_colour_and_one_name(nb):
    nbcli.train(zip(LONG, ["invoice", "vat"], strict=True)).save(nb.folder / "nb-model.json")
    nb("explain", "--lines", "--html", "page.html", stdin="invoice invoice vat\nvat vat invoice\n")
    page = opened(nb)
    colours = {(m.text(), m.attributes["class"].split()[1]) for m in page.css("mark")}
    assert colours == {(LONG[0], "c0"), ("invoice", "c0"), (LONG[1], "c1"), ("vat", "c1")}
    heads = [head.text() for head in page.css_first("#d1 table").css("th")]
    assert heads[1:3] == ["in ...Billing", "in ...Tax"]
    assert "Payments_<wbr>and_<wbr>Subscriptions" in page.html


def test_the_report_tells_long_names_apart(nb):
    write_rows(nb, "data.csv", [(LONG[label == "ham"], text) for label, text in made_up(40)])
    text = nb("eval", "data.csv", "--folds", 2, "--html", "page.html").out
    page = opened(nb)
    assert all(name in text and name in [td.text() for td in page.css("td")] for name in LONG)
    assert [head.text() for head in page.css(".matrix th[scope]")] == LONG * 2
