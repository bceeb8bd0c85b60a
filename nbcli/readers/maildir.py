"""Maildirs: a message a file in `new/` or `cur/`, with its flags in its name; and their folders."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum
from functools import cache
from string import ascii_lowercase

TRASHED = "T"
PARTS = ("tmp", "new", "cur")
KEYWORD_LIST = "dovecot-keywords"
HAM, SPAM = "ham", "spam"
# Messages move from new/ to cur/, so listing in this order misses none.
_MESSAGE_FOLDERS = ("new", "cur")


class Role(Enum):
    """What a folder is for. Of a message's copies, the one that comes first here says most."""

    JUNK = "junk"
    IGNORED = "ignored"  # by the user's word
    SENT = "sent"
    ARCHIVE = "archive"
    INBOX = "inbox"
    OWN = "own folder"
    TRASH = "trash"
    ALL = "all mail"
    LEFT_OUT = "left out"

    @property
    def label(self) -> str | None:
        """The class of its mail, where the folders are taken as they are."""
        is_unused = self in (Role.TRASH, Role.LEFT_OUT, Role.IGNORED)
        return SPAM if self is Role.JUNK else None if is_unused else HAM


# What mail clients and providers call these folders.
_NAMES = {
    Role.JUNK: """junk, junk e-mail, junk mail, spam, spam e-mail, spam mail, bulk, bulk mail,
        bulk e-mail, spamverdacht, courrier indésirable, indésirable, indésirables, pourriel,
        pourriels, correo no deseado, no deseado, correo basura, posta indesiderata, indesiderata,
        lixo eletrônico, e-mail de lixo, ongewenst, ongewenste e-mail, reclame, skräppost,
        uønsket post, uønsket e-mail, uønsket e-post, søppelpost, roskaposti, wiadomości-śmieci,
        niechciane, nevyžádaná pošta, levélszemét, istenmeyen, istenmeyen e-posta, gereksiz,
        ανεπιθύμητα, спам, нежелательная почта, דואר זבל, الرسائل العشوائية, thư rác, 迷惑メール,
        垃圾邮件, 垃圾郵件, 스팸, 스팸편지함, 정크 메일""",
    Role.TRASH: """trash, bin, wastebasket, recycle bin, deleted, deleted items, deleted messages,
        papierkorb, gelöscht, gelöschte elemente, gelöschte objekte, corbeille, éléments supprimés,
        papelera, elementos eliminados, cestino, posta eliminata, elementi eliminati, lixeira, lixo,
        itens excluídos, itens eliminados, prullenbak, verwijderde items, papperskorg,
        papperskorgen, borttaget, borttagna objekt, papirkurv, slettet post, slettede elementer,
        roskakori, poistetut, kosz, elementy usunięte, koš, odstraněná pošta, kuka, törölt elemek,
        çöp kutusu, silinmiş öğeler, διαγραμμένα, корзина, удаленные, кошик, видалені, אשפה,
        المهملات, العناصر المحذوفة, thùng rác, ゴミ箱, ごみ箱, 削除済みアイテム, 已删除, 已删除邮件,
        废纸篓, 垃圾桶, 刪除的郵件, 휴지통, 지운 편지함""",
    Role.LEFT_OUT: """draft, drafts, outbox, templates, entwürfe, entwurf, brouillons, borradores,
        bozze, rascunhos, concepten, utkast, kladder, luonnokset, szkice, wersje robocze,
        kopie robocze, koncepty, piszkozatok, taslaklar, πρόχειρα, черновики, чернетки, טיוטות,
        مسودات, المسودات, 下書き, 草稿, 草稿箱, 임시 보관함""",
    Role.SENT: """sent, sent items, sent mail, sent messages, gesendet, gesendete elemente,
        gesendete objekte, envoyés, éléments envoyés, messages envoyés, enviados, enviadas,
        elementos enviados, itens enviados, inviata, inviati, posta inviata, verzonden,
        verzonden items, skickat, skickade, sendt, sendt post, sendte elementer, lähetetyt, wysłane,
        elementy wysłane, odeslané, odeslaná pošta, elküldött, gönderilmiş öğeler, απεσταλμένα,
        отправленные, надіслані, נשלחו, المرسلة, đã gửi, 送信済み, 送信済みアイテム, 送信済みメール,
        送信済みトレイ, 已发送, 已发送邮件, 寄件備份, 보낸 편지함""",
    Role.ARCHIVE: """archive, archives, archiv, archivo, archivados, archivio, arquivo,
        arquivo morto, archief, arkiv, arkisto, archiwum, archívum, arşiv, архив, архів, アーカイブ,
        存档, 归档, 封存, 보관함""",
    Role.ALL: """all mail, alle nachrichten, tous les messages, todos, tutti i messaggi,
        todos os e-mails, вся почта, уся пошта, すべてのメール, 所有邮件, 전체보관함""",
}
INBOX_NAMES = ("maildir", ".maildir", "inbox")
# Levels of a folder's name that only hold the folders.
_NAMESPACES = ("inbox", "[gmail]", "[google mail]")


def is_maildir(path: str) -> bool:
    """Whether the folder has `new/` and `cur/`."""
    return all(os.path.isdir(os.path.join(path, name)) for name in _MESSAGE_FOLDERS)


def message_folders(path: str) -> list[str]:
    """The `new/` and `cur/` of a Maildir, or `path` if it is one of them; otherwise nothing."""
    if is_maildir(path):
        return [os.path.join(path, name) for name in _MESSAGE_FOLDERS]
    parent, name = os.path.split(os.path.abspath(path))
    return [path] if name in _MESSAGE_FOLDERS and is_maildir(parent) else []


def messages(path: str) -> list[os.DirEntry[str]]:
    """The messages of a Maildir, sorted by path."""
    return sorted(each_message(path), key=lambda entry: entry.path)


def each_message(path: str) -> Iterator[os.DirEntry[str]]:
    """In any order, less those flagged as trashed."""
    for folder in message_folders(path):
        with os.scandir(folder) as entries:
            for entry in entries:
                name = entry.name
                is_trashed = TRASHED in name and TRASHED in flags(name)
                if name[0] != "." and not is_trashed and entry.is_file():
                    yield entry


def flags(name: str) -> str:
    """The flags in a message's file name: capitals are standard, small letters are keywords."""
    # Sync tools write ";" or "!" on file systems that forbid ":".
    unique, _, letters = name.rpartition("2,")
    return letters.partition(",")[0] if unique.endswith((":", ";", "!")) else ""


def keywords(box: str) -> dict[str, bytes]:
    """The keyword that Dovecot means by each small letter among a folder's flags."""
    try:
        with open(os.path.join(box, KEYWORD_LIST), "rb") as file:
            lines = [line.partition(b" ") for line in file.read().splitlines()]
    except FileNotFoundError:
        return {}
    return {
        ascii_lowercase[int(number)]: name
        for number, _, name in lines
        if name and number.isdigit() and int(number) < len(ascii_lowercase)
    }


def maildir_of(folder: str) -> str | None:
    """The real path of the Maildir that the folder is, or whose `new/` or `cur/` it is."""
    parts = message_folders(folder)
    return os.path.realpath(os.path.dirname(os.path.abspath(parts[0]))) if parts else None


def inbox_of(box: str) -> str:
    """The inbox of a Maildir's account, whose folders lie either below it or beside it."""
    above, name = os.path.split(box)
    if name.casefold() in INBOX_NAMES:
        return box
    if os.path.basename(above).casefold() in _NAMESPACES[1:] or is_maildir(above):
        return inbox_of(above)
    return inbox_in(above) or box


def inbox_in(folder: str) -> str | None:
    """Sync tools keep the folders of an account side by side."""
    paths = (os.path.join(folder, name) for name in ("INBOX", "Inbox", "inbox"))
    return next(filter(is_maildir, paths), None)


def top_of(inbox: str) -> str:
    """The folder that holds an account's other folders."""
    return os.path.dirname(inbox) if os.path.basename(inbox).casefold() == "inbox" else inbox


def folders_of(inbox: str) -> dict[str, str]:
    """The path of each folder of an account, and its name as a mail reader shows it."""
    top, found = top_of(inbox), {inbox: "Inbox"}
    for box in _maildirs_below(top):
        found.setdefault(os.path.realpath(box), shown_name(os.path.relpath(box, top)))
    return found


def role_of(name: str) -> Role:
    """By a folder's name, other than the inbox's. A folder is like the one that holds it."""
    levels = [level for level in name.split("/") if level.casefold() not in _NAMESPACES]
    first, *lower = [_roles().get(_plain(level), Role.OWN) for level in levels] or [Role.OWN]
    # Junk/Keep or Work/Spam may hold anything.
    is_unclear = lower and Role.JUNK in (first, *lower)
    return Role.LEFT_OUT if is_unclear else next((r for r in lower if not r.label), first)


@cache
def _roles() -> dict[str, Role]:
    return {name: role for role, names in _NAMES.items() for name in _plain(names).split(",")}


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold())


def shown_name(path: str) -> str:
    """Maildir++ writes `Work/Entwürfe` as `.Work.Entw&APw-rfe`, in IMAP's modified UTF-7."""

    def decoded(run: re.Match[str]) -> str:
        return (
            f"+{run[1]}-".replace(",", "/").encode().decode("utf-7", "replace") if run[1] else "&"
        )

    return re.sub(r"&([A-Za-z0-9+,]*)-", decoded, re.sub(r"[./]+", "/", path).strip("/"))


def stored_name(name: str, is_dotted: bool) -> str:
    """The reverse of `shown_name`, for Maildir++ if it `is_dotted`, or else for a sync tool."""
    if not is_dotted:
        return name
    from imapclient.imap_utf7 import encode

    return name if name.startswith(".") else "." + encode(name.replace("/", ".")).decode()


def is_junk_name(name: str) -> bool:
    """Of a label, or of a folder's path."""
    return role_of(shown_name(os.path.basename(name.rstrip(os.sep)))) is Role.JUNK


def _maildirs_below(top: str, may_pass: bool = True) -> Iterator[str]:
    """One level in between may be a plain folder. A link is followed, but no further."""
    with suppress(OSError):
        for entry in sorted(os.scandir(top), key=lambda entry: (entry.is_symlink(), entry.name)):
            if entry.name not in PARTS and entry.is_dir():
                if is_box := is_maildir(entry.path):
                    yield entry.path
                if (is_box or may_pass) and not entry.is_symlink():
                    yield from _maildirs_below(entry.path, is_box)
