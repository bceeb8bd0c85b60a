"""An IMAP account's URL, and a connection to it that reads without changing anything."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from typing import Any, NamedTuple

from nbcli.documents import MAX_DOCUMENT_BYTES, Parcel, too_large
from nbcli.errors import InputError, NbError
from nbcli.readers.batches import DocumentBatch, MessagesParcel, in_groups

_PORTS = {"imaps": 993, "imap": 143}
_TIMEOUT_SECONDS = 30
_COMMAND_SECONDS = 120  # It may ask for a passphrase.
_UIDS_AT_A_TIME = 500  # RFC 7162 advises command lines of under 8,192 bytes.


class Login(NamedTuple):
    """The shell commands that print a secret. With neither, the remembered one, or ~/.netrc."""

    password_command: str | None = None
    token_command: str | None = None


class Url(NamedTuple):
    account: str  # the URL without a folder, spelled in one way
    user: str
    host: str
    port: int
    folder: str


def is_url(source: str) -> bool:
    """Whether a source names an IMAP account, or one of its folders."""
    return source.lower().startswith(("imaps://", "imap://"))


def parse_url(source: str) -> Url:
    """Of `imaps://USER@HOST[:PORT][/FOLDER]`. An error never repeats it: it may hold a password."""
    from urllib.parse import quote, unquote, urlsplit

    with suppress(ValueError):
        url = urlsplit(source.replace("?", "%3F").replace("#", "%23"))
        if url.username and url.hostname and url.password is None:
            user, port = unquote(url.username), url.port or _PORTS[url.scheme]
            host = f"[{url.hostname}]" if ":" in url.hostname else url.hostname
            host += f":{port}" * (port != _PORTS[url.scheme])
            account = f"{url.scheme}://{quote(user, '@+')}@{host}"
            return Url(account, user, url.hostname, port, unquote(url.path).strip("/"))
    raise InputError(
        "an account's URL is imaps://USER@HOST[:PORT], without a password; "
        "put that in ~/.netrc, or give --password-command"
    )


def state_folder(address: str) -> str:
    """Where nb keeps its files for an account. cron would not know of an $XDG_STATE_HOME."""
    name = address.rpartition("://")[2].replace(os.sep, "%2F")
    return os.path.join(os.path.expanduser("~/.local/state/nb"), name)


class Connection:
    """It connects on first use. Make every call on `client` inside `talking`."""

    def __init__(self, url: Url, login: Login) -> None:
        self.url, self._login, self._secret = url, login, ""
        self._login_path = os.path.join(state_folder(url.account), "login.json")

    @cached_property
    def client(self) -> Any:
        import ssl

        from imapclient import IMAPClient

        url, context = self.url, ssl.create_default_context()
        login = self._login if any(self._login) else self._remembered()
        self._secret = secret = _secret_for(url, login)
        has_tls = url.account.startswith("imaps")
        client = IMAPClient(url.host, url.port, True, has_tls, False, context, _TIMEOUT_SECONDS)
        client.normalise_times = False
        if not has_tls:
            client.starttls(context)
        if login.token_command:
            client.oauth2_login(url.user, secret)
        elif client.has_capability("AUTH=PLAIN"):  # LOGIN is for ASCII alone.
            client.plain_login(url.user, secret)
        else:
            client.login(url.user, secret)
        if any(self._login) and login != self._remembered():
            os.makedirs(os.path.dirname(self._login_path), 0o700, exist_ok=True)
            with open(self._login_path, "w") as file:
                os.fchmod(file.fileno(), 0o600)
                json.dump(login._asdict(), file)
        return client

    @contextmanager
    def talking(self, purpose: str) -> Iterator[Any]:
        """Gives the client, and turns whatever goes wrong into one plain message."""
        import ssl

        from imapclient import exceptions

        try:
            yield self.client
        except (OSError, UnicodeError, exceptions.IMAPClientError) as error:
            said = str(error).replace(self._secret or "\0", "***")
            match error:
                case ssl.SSLCertVerificationError():
                    cause = f"its certificate is not trusted ({error.verify_message}); "
                    cause += "check the host's name, or name its authority in SSL_CERT_FILE"
                case _ if "timed out" in said:
                    cause = f"the server gave no answer in {_TIMEOUT_SECONDS} seconds"
                case _ if "socket error" in said:
                    cause = f"cannot {purpose}, since the connection was lost; try again"
                case exceptions.CapabilityError() if "STARTTLS" in said:
                    cause = "the server has no STARTTLS, so no password was sent; try imaps://"
                case exceptions.LoginError():
                    cause = f"the server refused the login ({said}); check the password or token"
                case _ if "quota" in said.lower():
                    cause = f"cannot {purpose}, since the account is over its quota; delete mail"
                case _:
                    cause = f"cannot {purpose if 'client' in vars(self) else 'connect'}: {said}"
            raise NbError(f"{self.url.account}: {cause}") from None

    def folders(self) -> list[tuple[str, str, set[bytes]]]:
        """The user's own: the name on the server, the name with slashes, and the attributes."""
        with self.talking("list the folders") as client:
            (own, delimiter), foreign = self._namespaces
            found = []
            for attributes, _, name in client.list_folders():
                lowered = {attribute.lower() for attribute in attributes}
                is_own = name.startswith(own) and not name.startswith(foreign)
                if is_own and not lowered & {b"\\noselect", b"\\nonexistent"}:
                    found.append((name, name.removeprefix(own).replace(delimiter, "/"), lowered))
            return found

    def name_of(self, folder: str) -> str:
        """The server's name for a folder as a URL gives it, whether or not it is there yet."""
        names = {given: name for name, shown, _ in self.folders() for given in (shown, name)}
        if folder in names or folder.upper() in ("", "INBOX"):
            return names.get(folder, "INBOX")
        prefix, delimiter = self._namespaces[0]
        return prefix + folder.replace("/", delimiter).removeprefix(prefix)

    def fetch(self, uids: Sequence[int], *items: str) -> Iterator[tuple[int, dict[bytes, Any]]]:
        """From the selected folder. Messages that have gone are left out."""
        for start in range(0, len(uids), _UIDS_AT_A_TIME):
            with self.talking("read the mail") as client:
                fetched = client.fetch(uids[start : start + _UIDS_AT_A_TIME], items)
            for uid, found in fetched.items():
                if all(found.get(item.replace(".PEEK", "").encode()) is not None for item in items):
                    yield uid, found

    def download(self, sizes: dict[int, int]) -> Iterator[dict[int, bytes]]:
        """Messages by UID, a parcel's worth at a time. PEEK leaves them unread."""
        fitting = (uid for uid in sizes if sizes[uid] <= MAX_DOCUMENT_BYTES)
        for uids, _ in in_groups(fitting, sizes.__getitem__):
            yield {uid: found[b"BODY[]"] for uid, found in self.fetch(uids, "BODY.PEEK[]")}

    def source_of(self, folder: str, uid: int | str) -> str:
        """A message's URL, as in RFC 5092."""
        return f"{self.url.account}/{folder}/;UID={uid}"

    def close(self) -> None:
        """Without CLOSE, which would expunge, and without waiting for a server that is silent."""
        with suppress(OSError):
            if "client" in vars(self):
                self.client.shutdown()

    @cached_property
    def _namespaces(self) -> tuple[tuple[str, str], tuple[str, ...]]:
        """The prefix and the delimiter of the user's own folders, and the prefixes of others'."""
        client = self.client
        own, *others = client.namespace() if client.has_capability("NAMESPACE") else [None]
        prefix, delimiter = own[0] if own else ("", (client.list_folders()[0][1] or b"").decode())
        foreign = (other for spaces in others for other, _ in spaces or () if other)
        return (prefix, delimiter or "/"), tuple(foreign)

    def _remembered(self) -> Login:
        with suppress(FileNotFoundError, ValueError, TypeError), open(self._login_path) as file:
            return Login(**json.load(file))
        return Login()


def folder_parcels(source: str, label: str | None, login: Login) -> Iterator[Parcel]:
    """The messages of a folder's URL, or the one message that `;UID=` names."""
    url = parse_url(source)
    folder, _, wanted = url.folder.partition("/;UID=")
    with closing(Connection(url, login)) as server:
        name = server.name_of(folder)
        with server.talking(f"open {name}") as client:
            client.select_folder(name, readonly=True)
            uids = client.search(["UNDELETED", *(["UID", wanted] if wanted else [])])
        sizes = {uid: found[b"RFC822.SIZE"] for uid, found in server.fetch(uids, "RFC822.SIZE")}
        large = (uid for uid in sizes if sizes[uid] > MAX_DOCUMENT_BYTES)
        yield DocumentBatch([str(too_large(server.source_of(name, uid))) for uid in large])
        for messages in server.download(sizes):
            sources = [server.source_of(name, uid) for uid in messages]
            yield MessagesParcel(
                [*messages.values()], sources, label, sum(map(sizes.__getitem__, messages))
            )


def _secret_for(url: Url, login: Login) -> str:
    import netrc
    import subprocess

    if command := login.token_command or login.password_command:
        with suppress(subprocess.SubprocessError, UnicodeError, IndexError):
            printed = subprocess.check_output(
                command, shell=True, stdin=subprocess.DEVNULL, timeout=_COMMAND_SECONDS
            )
            return printed.splitlines()[0].decode()
        kind = "token" if login.token_command else "password"
        raise InputError(f"{url.account}: its --{kind}-command failed, or printed nothing")
    try:
        user, _, password = netrc.netrc().hosts.get(url.host, ("", "", ""))
    except FileNotFoundError:
        user = password = ""
    except (netrc.NetrcParseError, UnicodeError):  # Their messages may quote a password.
        raise InputError(
            "~/.netrc is malformed, or others may read it; mend it, or chmod 600"
        ) from None
    if user not in ("", url.user):
        way_out = "give --password-command, since only one login for a host is read from it"
        raise InputError(f"{url.account}: ~/.netrc has the login {user}; {way_out}")
    if not password:
        raise InputError(
            f"{url.account}: no password; give --password-command or --token-command, or add "
            f"'machine {url.host} login {url.user} password ...' to ~/.netrc"
        )
    return password
