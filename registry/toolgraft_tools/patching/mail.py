"""A commit's author, date and message: read from git's mails and logs, and written as a mail."""

import email
import email.policy
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from email.header import Header
from email.utils import format_datetime, formataddr, parsedate_to_datetime
from textwrap import dedent

from toolgraft._errors import UsageError
from toolgraft._patches.patch import Patch

_ID = re.compile(r"[0-9a-f]{40,64}")
COMMIT_START = re.compile(
    rf"(?m)^(?=From {_ID.pattern} |commit {_ID.pattern}.*\n(?:Author|Merge):)"
)
DIFF_START = re.compile(r"(?m)^(?:diff -|Index: |--- .*\n\+\+\+ )")
_PICKED = re.compile(rf"^\(cherry picked from commit ({_ID.pattern})\)$", re.MULTILINE)
# `git am` would end the message at these lines, or read them as headers.
_NOT_MESSAGE = re.compile(
    r"^(?=---(?:\s*$| \S)|diff -|Index: |From .*\d\d:\d\d:\d\d)|\A(?=(?:From|Subject|Date):)",
    re.MULTILINE,
)
_NOBODY = "Unknown <unknown@example.invalid>"


@dataclass(frozen=True)
class Origin:
    subject: str = ""
    author: str | None = None
    date: str | None = None
    message: str = ""
    """The commit message, less its subject."""
    commit: str | None = None

    def header(self) -> dict[str, str | None]:
        """The keys of a patch file that hold it."""
        picked = _PICKED.search(self.message)
        return {
            "author": self.author,
            "date": self.date,
            "upstream_commit": picked[1] if picked else self.commit,
            "message": self.message,
        }


def squashed(commits: Sequence[Origin]) -> Origin:
    """One origin for the backport of several commits. Each is named as by `git cherry-pick -x`."""
    if not commits:
        return Origin()
    first, paragraphs = commits[0], []
    for each in commits:
        picked = f"(cherry picked from commit {each.commit})" if each.commit else ""
        paragraphs += [each.subject * (each is not first), each.message, picked]
    others = dict.fromkeys(each.author for each in commits if each.author != first.author)
    paragraphs.append("\n".join(f"Co-authored-by: {author}" for author in others if author))
    return replace(first, message="\n\n".join(filter(None, paragraphs)))


def read_commit(text: str) -> tuple[Origin, str]:
    """Splits what `git format-patch` or `git show` writes for a commit from the diff below it."""
    above = DIFF_START.split(text, maxsplit=1)[0]  # its line ends may differ from the diff's
    text = above.replace("\r\n", "\n") + text[len(above) :]
    first_line, _, rest = text.partition("\n")
    found = _ID.search(first_line) if COMMIT_START.match(text) else None
    if not found and not text.startswith("From: "):
        return Origin(), text
    head, _, body = (rest if found else text).partition("\n\n")
    fields = email.message_from_string(head, policy=email.policy.default)
    raw = {name.lower(): _one_line(value) for name, value in fields.raw_items()}
    # A mail's message may quote a diff of its own, above the `---` line.
    rules = re.finditer(r"(?m)^---\n", body if "subject" in raw else "")
    rule = next((each for each in rules if re.match(r" \S.* \| |diff ", body[each.end() :])), None)
    end = rule or DIFF_START.search(body)
    message, diff = (body[: end.start()], body[end.start() :]) if end else (body, "")
    if "subject" in raw:
        subject = re.sub(r"^\s*\[[^]]*\bPATCH\b[^]]*\]\s*", "", str(fields["Subject"]))
        author = _author(raw.get("from", ""))
    else:
        subject, _, message = dedent(message).partition("\n\n")
        author = raw.get("author", "")
    commit = found[0] if found and found[0].strip("0") else None
    date = _iso_date(raw.get("date") or raw.get("authordate", ""))
    return Origin(_one_line(subject), author or None, date, message.strip("\n"), commit), diff


def _one_line(text: str) -> str:
    """Git keeps spaces that are not ASCII, such as a non-breaking one."""
    return re.sub(r"[ \t]+", " ", " ".join(text.splitlines())).strip(" ")


def _author(field: str) -> str:
    decoded = str(email.policy.default.header_factory("Subject", field))
    quoted = re.fullmatch(r'"(.*)"( <.*>)', decoded)
    return re.sub(r"\\(.)", r"\1", quoted[1]) + quoted[2] if quoted else decoded


def _iso_date(text: str) -> str | None:
    with suppress(ValueError):
        return datetime.strptime(text, "%a %b %d %H:%M:%S %Y %z").isoformat()  # as in git's logs
    with suppress(ValueError):
        return parsedate_to_datetime(text).isoformat()
    return None


def as_mail(patch: Patch, number: int, total: int) -> str:
    """The patch as `git format-patch` would write it."""
    name, _, address = _one_line(patch.author or _NOBODY).removesuffix(">").partition("<")
    # formataddr refuses an address that is not ASCII, which git accepts.
    sender = formataddr((name.strip() or "Unknown", "")).removesuffix(">") + f"{address}>"
    subject = f"[PATCH {number}/{total}] {_one_line(patch.purpose)}"
    commit = patch.upstream_commit if _ID.fullmatch(patch.upstream_commit or "") else "0" * 40
    lines = [
        f"From {commit} Mon Sep 17 00:00:00 2001",
        f"From: {sender}",
        *([f"Date: {_mail_date(patch)}"] if patch.date else []),
        f"Subject: {subject if subject.isascii() else Header(subject, 'utf-8').encode()}",
        "MIME-Version: 1.0",
        "Content-Type: text/plain; charset=UTF-8",
        "Content-Transfer-Encoding: 8bit",
    ]
    link = f"Upstream: {patch.upstream}" if patch.upstream else ""
    message = "\n\n".join(filter(None, [patch.message, link])).replace("\0", "")
    body = _NOT_MESSAGE.sub(" ", message) + "\n" * bool(message)
    return "\n".join(lines) + f"\n\n{body}---\n{patch.diff}\n"


def _mail_date(patch: Patch) -> str:
    try:
        return format_datetime(datetime.fromisoformat(re.sub("Z$", "+00:00", patch.date or "")))
    except ValueError:
        raise UsageError(
            f"The date in {patch.path} is not valid; write it like 2025-01-31T12:00:00+00:00."
        ) from None
