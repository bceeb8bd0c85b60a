"""Time nb beside its peers, and print the tables of docs/figures.md.

python bench/speed.py CORPORA [WORD...]     only the rows that mention one of the words
"""

import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from pathlib import Path

from timing import Command, shell, side_by_side
from workloads import lay_out

import nbcli

PEERS = {"bogofilter": "bogofilter-bdb", "fasttext": "fasttext", "spamc": "spamc"}
SKLEARN = "python peer_sklearn.py"
FASTTEXT = "fasttext supervised -epoch 25 -lr 1 -wordNgrams 2 -dim 50 -verbose 0"
FASTTEXT += f" -thread {os.cpu_count()}"
START = Command("python imports.py")


def train(source, model="scratch.json"):
    return Command(f"nb train -q -m {model} {source}", f"rm -f {model}")


def on_a_copy(line):
    return Command(f"nb {line} -q -m scratch.json", "cp million.json scratch.json; sync")


def bogofilter_train(name, folder="scratch"):
    steps = [
        f"bogofilter -d {folder} -b -{c} < {name}.{n}" for c, n in (("s", "spam"), ("n", "ham"))
    ]
    return Command("; ".join(steps), f"rm -rf {folder}; mkdir {folder}")


ONE_MESSAGE = Command("nb classify -m million.json plain.eml")
NEWS_PEER = Command(f"{SKLEARN} text scratch.pickle 20news/train")

# The work, nb's command, the peer, its command, and how many runs of each.
CONTESTS = [
    (
        "classify the large mailbox",
        Command("nb classify -m mailbox.json -f tsv mailbox"),
        "bogofilter",
        Command("bogofilter -d mailbox.db -b -T < mailbox.all"),
        3,
    ),
    ("train on the large mailbox", train("mailbox"), "bogofilter", bogofilter_train("mailbox"), 3),
    ("train on 20news", train("20news/train"), "scikit-learn", NEWS_PEER, 3),
    (
        "train on 20news, multinomial",
        train("20news/train --method multinomial"),
        "scikit-learn",
        NEWS_PEER,
        3,
    ),
    (
        "train on 20news",
        train("20news/train"),
        "fastText",
        Command(f"{FASTTEXT} -input 20news.txt -output scratch"),
        1,
    ),
    (
        "classify 350,000 lines",
        Command("nb classify -m mr.json --lines -f label lines.txt"),
        "fastText",
        Command("fasttext predict-prob mr.bin lines.txt"),
        3,
    ),
    ("classify one message", ONE_MESSAGE, "`import click, regex`", START, 30),
    (
        "classify one multipart HTML message",
        Command("nb classify -m million.json html.eml"),
        "`import click, regex`",
        START,
        30,
    ),
    (
        "filter one message",
        Command("nb filter -m million.json < plain.eml"),
        "`import click, regex`",
        START,
        30,
    ),
    (
        "classify one message",
        ONE_MESSAGE,
        "scikit-learn",
        Command(f"{SKLEARN} classify million.pickle plain.eml"),
        5,
    ),
    ("learn one message", on_a_copy("learn spam plain.eml"), "`import click, regex`", START, 10),
    (
        "update, nothing new in 20,000",
        Command("nb train -q --update -m 20000.json 20000"),
        "`nb train` on them",
        train("20000"),
        3,
    ),
    (
        "one message through spamc",
        Command("spamc -x -c -U nb.socket < plain.eml"),
        "bogofilter",
        Command("bogofilter -d million.db < plain.eml"),
        200,
    ),
    (
        "train on a million rows",
        train("table.csv"),
        "pandas, scikit-learn",
        Command(f"{SKLEARN} table scratch.pickle table.csv"),
        3,
    ),
]

ALONE = {
    "`--help`": Command("nb --help"),
    "classify the 350,000 lines ten times over": Command(
        "for n in $(seq 10); do cat lines.txt; done | nb classify -m mr.json --lines -f label"
    ),
    "explain one message": Command("nb explain -m million.json plain.eml"),
    "eval 3,055 messages": Command("nb eval -m million.json spamassassin/test"),
    "eval `--folds 10` on mr": Command("nb eval --folds 10 -q mr/train.csv"),
    "audit 20news": Command("nb audit -f json 20news/train"),
    "merge two large models": Command(
        "nb merge -q -m scratch.json million.json 20000.json", "rm -f scratch.json"
    ),
    "prune a million features to 2 MB": on_a_copy("prune --size 2MB"),
    "sort 6,046 files": Command(
        "nb sort -q -m 20000.json inbox --to spam=junk",
        "rm -rf inbox junk; mkdir inbox junk; cp spamassassin/*/*/* inbox",
    ),
    "train on banking77 (77 classes)": train("banking77/train.csv"),
    "train on waimai (Chinese)": train("waimai/train.csv"),
    "train on ukr (Ukrainian)": train("ukr/train.csv"),
    "train `--unlabeled` on 20news": train("few --unlabeled 20news/train"),
    "train `--method hybrid` on 20news": train("20news/train --method hybrid"),
    "Python: `classify_many` on 350,000 lines": Command("python batch.py"),
}


def prepare(corpora):
    compileall.compile_dir(Path(nbcli.__file__).parent, quiet=1)
    lay_out(corpora)
    shutil.copy(Path(__file__).with_name("peer_sklearn.py"), ".")
    Path("imports.py").write_text("import click, regex")
    Path("batch.py").write_text(
        "import nbcli; nbcli.load('mr.json').classify_many(open('lines.txt')).verdicts"
    )
    commands = [train(name, f"{name}.json") for name in ("mailbox", "20000", "million")]
    commands += [bogofilter_train(name, f"{name}.db") for name in ("mailbox", "million")]
    for command in [*commands, train("mr/train.csv", "mr.json")]:
        shell(f"{command.prepare}; {command.line}")
    shell(f"{SKLEARN} text million.pickle million; {FASTTEXT} -input mr.txt -output mr; sync")


@contextmanager
def serving():
    with subprocess.Popen(
        ["nb", "serve", "-q", "-m", "million.json", "--socket", "nb.socket"]
    ) as nb:
        try:
            while not os.path.exists("nb.socket") and nb.poll() is None:
                time.sleep(0.05)
            yield
        finally:
            nb.terminate()


def shown(measure):
    seconds = measure.seconds
    took = f"{seconds:.2f} s" if seconds >= 0.5 else f"{1000 * seconds:.3g} ms"
    # The quickest commands end before their memory can be read.
    return took + f", {measure.megabytes:,.0f} MB" * (seconds > 0.02)


def report(words):
    def is_wanted(work):
        return not words or any(word in work for word in words)

    print("| work | nb | peer | its time | nb is as fast |\n|---|---|---|---|---|")
    for work, command, peer, theirs, runs in CONTESTS:
        if is_wanted(work):
            ours, other = side_by_side([command, theirs], runs)
            ratio = other.seconds / ours.seconds
            print(
                f"| {work} | {shown(ours)} | {peer} | {shown(other)} | {ratio:.2f}× |", flush=True
            )
    print("\n| work | nb |\n|---|---|")
    for work in filter(is_wanted, ALONE):
        print(f"| {work} | {shown(*side_by_side([ALONE[work]], 1))} |", flush=True)


def main(corpora, *words):
    if missing := [package for program, package in PEERS.items() if not shutil.which(program)]:
        sys.exit(f"install the peers first: apt-get install {' '.join(missing)}")
    corpora = Path(corpora).resolve()
    if not (corpora / "spamassassin").is_dir():
        sys.exit(f"{corpora}: the corpora are not there; see docs/figures.md")
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        prepare(corpora)
        with serving():
            report(words)


if __name__ == "__main__":
    main(*sys.argv[1:])
