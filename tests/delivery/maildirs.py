"""A user with a Maildir and the cron line."""

from post import TRAINING, Box, learned_as

from nbcli.cli import run

FOLDERS = ("ham=Maildir", "spam=Maildir/.Junk")
LINES = {
    "short": [("train", "Maildir"), ("train", "--update", "Maildir"), ("sort", "Maildir")],
    "released": [
        ("train", *FOLDERS),
        ("sort", "Maildir", "--to", "spam=Maildir/.Junk"),
        ("train", "--update", *FOLDERS),
    ],
}
GOOD, BAD = ([message for label, message in TRAINING if label == c] for c in ("ham", "spam"))


class Mailbox:
    """A user's Maildir. Commands run in this process, since there are hundreds of them."""

    def __init__(self, nb, lines="short", good=GOOD, bad=BAD):
        self.nb, (self.once, *self.lines) = nb, LINES[lines]
        self.boxes = []
        self.inbox, self.junk, self.archive, self.trash = map(
            self.folder, ("", ".Junk", ".Archive", ".Trash")
        )
        for box, messages in (self.inbox, good), (self.junk, bad):
            for message in messages:
                box.put(message, "S", days_old=30)

    def folder(self, name):
        self.boxes.append(Box(self.nb.folder / "Maildir" / name))
        return self.boxes[-1]

    def run(self, *arguments):
        assert run([*map(str, arguments), "-q"]) == 0
        return self

    def train(self):
        return self.run(*self.once)

    def cron(self):
        for line in self.lines:
            self.run(*line)

    def receive(self, *messages):
        for message in messages:
            self.inbox.put(message)
        self.cron()

    def tell(self, label, message):
        command = ["learn", label] if label else ["forget"]
        self.run(*command, self.nb.write("told.eml", message))

    def home(self, message):
        return next(box for box in self.boxes if message in box.messages())

    def labels(self, *messages):
        return [learned_as(self.nb, message) for message in messages]

    def log(self):
        return (self.inbox.path / "nb.log").read_text()
