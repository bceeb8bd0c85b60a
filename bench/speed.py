"""Time nb beside its peers, and print the tables of docs/figures.md.

python bench/speed.py CORPORA [WORD...]     only the rows that mention one of the words

The encoder's rows need PEER_PYTHON, a Python that has sentence-transformers, and the IMAP rows
need Dovecot. BENCH_FOLDER names a folder in which to keep the inputs from one run to the next.
"""

import compileall
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager, nullcontext
from pathlib import Path

from timing import Command, shell, side_by_side
from workloads import INPUTS, link_corpora

import nbcli

PEERS = {"bogofilter": "bogofilter-bdb", "fasttext": "fasttext", "spamc": "spamc"}
DAEMONS = f"{os.environ['PATH']}:/usr/sbin"
HERE = Path(__file__).resolve().parent
SKLEARN = f"python {HERE}/peer_sklearn.py"
FASTTEXT = "fasttext supervised -epoch 25 -lr 1 -wordNgrams 2 -dim 50 -verbose 0"
FASTTEXT += f" -thread {os.cpu_count()}"
START = Command("python imports.py")


def train(source, model="scratch.json"):
    return Command(f"nb train -q -m {model} {source}", f"rm -f {model}")


def on_a_copy(line, mix=""):
    return Command(f"nb {line} -q -m scratch.json", "cp learned.json scratch.json; sync", mix)


def bogofilter_train(name, folder="scratch"):
    steps = [
        f"bogofilter -d {folder} -b -{c} < {name}.{n}" for c, n in (("s", "spam"), ("n", "ham"))
    ]
    return Command("; ".join(steps), f"rm -rf {folder}; mkdir {folder}")


ONE_MESSAGE = Command("nb classify -m learned.json {}", mix="mixed")
MAIL = {"news": "100 MB of newsletters", "mail": "100 MB of older mail"}
CRON = "nb train -q --update -m maildir.json Maildir; nb sort -q -m maildir.json Maildir"
DELIVER = "for n in $(seq 10); do (cat mixed/$n; date +%N) > Maildir/new/$(date +%s.%N); done"
EMOTIONS = ("anger", "disgust", "fear", "joy", "sadness", "surprise")
NEWS_PEER = Command(f"{SKLEARN} text scratch.pickle 20news/train")

# The work, nb's command, the peer, its command, and how many runs of each.
CONTESTS = [
    *(
        (
            f"classify {work}",
            Command(f"nb classify -m learned.json -f tsv {name}"),
            "bogofilter",
            Command(f"bogofilter -d learned.db -b -T < {name}.all"),
            3,
        )
        for name, work in MAIL.items()
    ),
    *(
        (f"train on {work}", train(name), "bogofilter", bogofilter_train(name), 3)
        for name, work in MAIL.items()
    ),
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
    ("classify one message", ONE_MESSAGE, "`import click, regex`", START, 4),
    (
        "classify one newsletter",
        ONE_MESSAGE._replace(mix="mixed-news"),
        "`import click, regex`",
        START,
        4,
    ),
    (
        "filter one message",
        Command("nb filter -m learned.json < {}", mix="mixed"),
        "`import click, regex`",
        START,
        4,
    ),
    (
        "classify one message",
        ONE_MESSAGE,
        "scikit-learn",
        Command(f"{SKLEARN} classify learned.pickle mixed/0"),
        2,
    ),
    ("learn one message", on_a_copy("learn spam {}", "mixed"), "`import click, regex`", START, 2),
    (
        "one message through spamc",
        Command("spamc -x -c -U nb.socket < {}", mix="mixed"),
        "bogofilter",
        Command("bogofilter -d learned.db < {}", mix="mixed"),
        20,
    ),
    (
        "train on six labels a document",
        train(f"emotions/train.csv --text text --label {' --label '.join(EMOTIONS)}"),
        "nb on one of them",
        train(f"emotions/train.csv --text text --label {EMOTIONS[0]}"),
        5,
    ),
    (
        "train on a million rows",
        train("table.csv"),
        "pandas, scikit-learn",
        Command(f"{SKLEARN} table scratch.pickle table.csv"),
        3,
    ),
]

if peer_python := os.environ.get("PEER_PYTHON"):
    ENCODER_PEER = f"{peer_python} {HERE}/peer_encoder.py"
    # The second of each pair classifies with the model that the first has trained.
    CONTESTS += [
        (
            f"{work} {corpus} with the encoder",
            ours,
            "sentence-transformers",
            Command(f"{ENCODER_PEER} {work} encoder.pickle {corpus}/{part}.csv"),
            1,
        )
        for corpus in ("banking77", "r8")
        for work, part, ours in (
            ("train", "train", train(f"{corpus}/train.csv --encoder english", "encoder.json")),
            ("classify", "test", Command(f"nb classify -m encoder.json {corpus}/test.csv")),
        )
    ]

ALONE = {
    "`--help`": Command("nb --help"),
    "classify the 350,000 lines four times over": Command(
        "for n in $(seq 4); do cat lines.txt; done | nb classify -m mr.json --lines -f label"
    ),
    "classify 8,000 texts with 200 labels": Command(
        "nb classify -m tagged.json -f label tagged-test.csv"
    ),
    "learn ten messages into a model of 100 MB of mail": Command(
        "nb learn -q -m scratch.json spam " + " ".join(f"mixed/{n}" for n in range(10)),
        "cp mail.json scratch.json; sync",
    ),
    "explain one message": Command("nb explain -m learned.json {}", mix="mixed"),
    "classify a 6 MB document": Command("nb classify -m learned.json large.txt"),
    "explain a 6 MB document": Command("nb explain -m learned.json large.txt"),
    "the cron line on 50,000 messages, 10 of them new": Command(CRON, DELIVER),
    **{
        f"classify 200 lines into {classes:,} classes": Command(
            f"nb classify -m {classes}.json --lines -f label 200-lines.txt"
        )
        for classes in (1000, 10_000)
    },
    "eval 3,055 messages": Command("nb eval -m learned.json spamassassin/test"),
    "eval `--folds 10` on mr": Command("nb eval --folds 10 -q mr/train.csv"),
    "audit 20news": Command("nb audit -f json 20news/train"),
    "merge two large models": Command(
        "nb merge -q -m scratch.json learned.json mail.json", "rm -f scratch.json"
    ),
    "prune a model of 3,000 messages to 2 MB": on_a_copy("prune --size 2MB"),
    "sort 6,046 files": Command(
        "nb sort -q -m mail.json inbox --to spam=junk",
        "rm -rf inbox junk; mkdir inbox junk; cp spamassassin/*/*/* inbox",
    ),
    "train on banking77 (77 classes)": train("banking77/train.csv"),
    "train on waimai (Chinese)": train("waimai/train.csv"),
    "train on ukr (Ukrainian)": train("ukr/train.csv"),
    "train `--unlabeled` on 20news": train("few --unlabeled 20news/train"),
    "train `--method hybrid` on 20news": train("20news/train --method hybrid"),
    "Python: `classify_many` on 350,000 lines": Command("python batch.py mr.json lines.txt"),
}


SIZES = {"a model of spamassassin/train": "spamassassin.json", "a model of 20news": "20news.json"}

# What the commands need beyond `INPUTS`, and the line that makes it.
MADE = {
    **{
        model: f"nb train -q -m {model} {source}"
        for model, source in {
            "learned.json": "learned",
            "mail.json": "mail",
            "mr.json": "mr/train.csv",
            "spamassassin.json": "spamassassin/train",
            "20news.json": "20news/train",
            "tagged.json": "--multi-label tagged-train.csv",
            "1000.json": "--lines 1000-classes.txt",
            "10000.json": "--lines 10000-classes.txt",
        }.items()
    },
    "maildir.json": f"nb train -q -m maildir.json Maildir; {CRON}",
    "learned.db": "mkdir learned.db; " + bogofilter_train("learned", "learned.db").line,
    "learned.pickle": f"{SKLEARN} text learned.pickle learned",
    "mr.bin": f"{FASTTEXT} -input mr.txt -output mr",
}
SCRIPTS = {
    "imports.py": "import click, regex",
    "batch.py": "import sys, nbcli\n"
    "nbcli.load(sys.argv[1]).classify_many(open(sys.argv[2])).verdicts",
}


def provide(*lines, making=()):
    """Make whatever these lines name that is not there yet."""
    for word in re.findall(r"(?<![\w/.-])[\w.-]+", " ".join(lines)):
        name = re.sub(r"\.(all|ham|spam)$", "", word)  # A folder comes with lists of its files.
        if os.path.exists(name) or name in making:
            continue
        if name in INPUTS:
            INPUTS[name](name)
        elif name in MADE:
            provide(MADE[name], making=(*making, name))
            shell(MADE[name])


def measured(commands, runs):
    provide(*(part for command in commands for part in command))
    os.sync()
    with serving() if "nb.socket" in commands[0].line else nullcontext():
        return side_by_side(commands, runs)


@contextmanager
def serving():
    provide("learned.json")
    with subprocess.Popen(
        ["nb", "serve", "-q", "-m", "learned.json", "--socket", "nb.socket"]
    ) as nb:
        try:
            while not os.path.exists("nb.socket") and nb.poll() is None:
                time.sleep(0.05)
            yield
        finally:
            nb.terminate()


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 0.5 else f"{1000 * seconds:.3g} ms"


def shown(measure):
    # The quickest commands end before their memory can be read, and may leave the work to a server.
    more = f", {duration(measure.cpu_seconds)} of CPU, {measure.megabytes:,.0f} MB"
    return duration(measure.seconds) + more * (measure.seconds > 0.02)


def report(corpora, words):
    def is_wanted(work):
        return not words or any(word in work for word in words)

    print("| work | nb | peer | its time | nb is as fast |\n|---|---|---|---|---|")
    for work, command, peer, theirs, runs in CONTESTS:
        if is_wanted(work):
            ours, other = measured([command, theirs], runs)
            ratio = other.seconds / ours.seconds
            print(
                f"| {work} | {shown(ours)} | {peer} | {shown(other)} | {ratio:.2f}× |", flush=True
            )
    print("\n| work | nb |\n|---|---|")
    for work in filter(is_wanted, ALONE):
        print(f"| {work} | {shown(*measured([ALONE[work]], 1))} |", flush=True)
    for model, path in SIZES.items():
        if is_wanted(work := f"the size of {model}"):
            provide(path)
            print(f"| {work} | {os.path.getsize(path) / 1e6:.1f} MB |", flush=True)
    if is_wanted("the cron line by IMAP") and shutil.which("dovecot", path=DAEMONS):
        subprocess.run([sys.executable, HERE / "imap.py", corpora], check=True)
    if is_wanted("labelling with nb label"):
        print(flush=True)
        subprocess.run([sys.executable, HERE / "labelling.py", corpora], check=True)


def main(corpora, *words):
    if missing := [package for program, package in PEERS.items() if not shutil.which(program)]:
        sys.exit(f"install the peers first: apt-get install {' '.join(missing)}")
    corpora = Path(corpora).resolve()
    if not (corpora / "spamassassin").is_dir():
        sys.exit(f"{corpora}: the corpora are not there; see docs/figures.md")
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    compileall.compile_dir(Path(nbcli.__file__).parent, quiet=1)
    with tempfile.TemporaryDirectory() as scratch:
        os.makedirs(folder := os.environ.get("BENCH_FOLDER", scratch), exist_ok=True)
        with chdir(folder):
            link_corpora(corpora)
            for name, script in SCRIPTS.items():
                Path(name).write_text(script)
            for name in MADE:
                if name.endswith(".json"):  # Another nb may have made it.
                    Path(name).unlink(missing_ok=True)
            report(corpora, words)


if __name__ == "__main__":
    main(*sys.argv[1:])
