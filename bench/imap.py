"""Time the cron line on an IMAP account, and count what Dovecot says that it downloaded.

python bench/imap.py CORPORA

The account has ten folders of 5,000 messages, so that nb follows all 50,000.
"""

import os
import re
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path += [str(ROOT / "tests"), str(ROOT / "tests/delivery")]
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

FOLDERS = {"": "ham", ".Junk": "spam", **{f".Archive.{year}": "ham" for year in range(2010, 2018)}}
EACH, NEW, RUNS = 5000, 10, 5


def copies(corpora, label):
    """The class's messages over and over, each copy with a header and a last line of its own."""
    messages = [file.read_bytes() for file in sorted(corpora.glob(f"spamassassin/*/{label}/*"))]
    for number in range(10**9):
        message = re.sub(rb"\AFrom .*\n", b"", messages[number % len(messages)])
        yield b"X-Copy: %d\n%s\n%d\n" % (number, message, number)


def timed(line, **options):
    began = time.perf_counter()
    subprocess.run(line, shell=True, check=True, **options)
    return time.perf_counter() - began


def main(corpora):
    from imap_servers import PASSWORD, dovecot

    mail = {label: copies(Path(corpora), label) for label in ("ham", "spam")}
    with dovecot() as server:
        home, maildir = server.folder / "home", server.folder / "Maildir"
        for name, label in FOLDERS.items():
            for part in "cur", "new", "tmp":
                (maildir / name / part).mkdir(parents=True)
            for number, message in enumerate(islice(mail[label], EACH)):
                (maildir / name / f"cur/{number}.bench:2,S").write_bytes(message)
        subprocess.run(["chown", "-R", f"--reference={server.folder}", maildir], check=True)
        home.mkdir()
        (home / ".netrc").touch(0o600)
        (home / ".netrc").write_text(f'machine localhost password "{PASSWORD}"')
        env = os.environ | {"HOME": str(home), "SSL_CERT_FILE": str(server.certificate)}

        def downloads():
            time.sleep(0.5)  # Dovecot logs a session once it has ended.
            return sum(map(int, re.findall(r"body_count=(\d+)", server.log())))

        def cron(folder, label, flags):
            with server.client() as client:
                for message in islice(mail[label], NEW):
                    client.append(folder, message, flags)
            before = downloads()
            line = f"nb train -q --update {server.url}; nb sort -q {server.url}"
            return timed(line, cwd=home, env=env), downloads() - before

        first = timed(f"nb train -q {server.url}", cwd=home, env=env)
        print(f"| first training on 50,000 messages by IMAP | {first:.0f} s |", flush=True)
        for work, new in {
            "new spams, which it junks": ("INBOX", "spam", []),
            "new messages that were read, which it learns": ("INBOX", "ham", [r"\Seen"]),
        }.items():
            seconds, counts = zip(*(cron(*new) for _ in range(RUNS)), strict=True)
            figures = f"{min(seconds):.2f} s, {max(counts)} downloaded"
            print(f"| the cron line by IMAP on 50,000 messages and {NEW} {work} | {figures} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
