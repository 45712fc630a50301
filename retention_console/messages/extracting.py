"""Finds the strings that the console can show, and keeps the catalogue in step with them."""

import re
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path

from babel.messages import Catalog, Message, extract, pofile
from django.utils.translation.template import templatize

from retention_console.messages import CATALOGUE, FOLDER

ROOT = FOLDER.parent.parent
OURS = [
    "retention/**/*.py",
    "retention_console/**/*.py",
    "templates/**/*.html",
    "templates/**/*.txt",
]
# The parts of libraries that the console shows. We translate what their own catalogues lack.
BORROWED = {
    "unfold": [
        "admin.py",
        "forms.py",
        "views.py",
        "widgets.py",
        "mixins/*.py",
        "templatetags/*.py",
        "templates/admin/*.html",
        "templates/unfold/helpers/*.html",
        "templates/unfold/widgets/*.html",
    ],
    "allauth": ["account/adapter.py", "account/f*.py", "mfa/adapter.py", "mfa/[brt]*/forms.py"],
    "django": [
        "contrib/admin/filters.py",
        "contrib/auth/password_validation.py",
        "forms/fields.py",
        "forms/models.py",
    ],
}
_TRANSLATED_IN = {"django": ["conf", "contrib/admin", "contrib/auth"], "allauth": ["."]}
_KEYWORDS = {
    **extract.DEFAULT_KEYWORDS,
    **{
        f"{name}_lazy": extract.DEFAULT_KEYWORDS[name]
        for name in ("gettext", "ngettext", "pgettext", "npgettext")
    },
    "gettext_noop": None,
}
_PLACEHOLDER = re.compile(r"%%|%(?:\(\w+\))?[\d.]*[sdrf]|%|\{[^{}]*\}|</?\w+")


def read(path: Path = CATALOGUE) -> Catalog:
    with path.open("rb") as file:
        return pofile.read_po(file, abort_invalid=True)


def strings_in(files: Iterable[Path]) -> Iterator[Message]:
    for path in files:
        source = path.read_text("utf-8")
        if path.suffix != ".py":  # its indentation would not pass for Python's
            source = re.sub(r"(?m)^\s+", "", templatize(source))
        for _, text, _, context in extract.extract("python", BytesIO(source.encode()), _KEYWORDS):
            yield Message(text, context=context)


def needed() -> list[Message]:
    theirs = [
        read(_folder(library) / part / "locale/ja/LC_MESSAGES/django.po")
        for library, parts in _TRANSLATED_IN.items()
        for part in parts
    ]
    borrowed = [
        message
        for library, patterns in BORROWED.items()
        for message in strings_in(_files(_folder(library), patterns))
        if not any(_japanese(catalogue, message) for catalogue in theirs)
    ]
    return [*strings_in(_files(ROOT, OURS)), *borrowed]


def faults(messages: Iterable[Message], catalogue: Catalog) -> list[str]:
    found = {f"{fault}: {each.id!r}" for each in messages if (fault := _fault(each, catalogue))}
    return sorted(found)


def update(messages: Iterable[Message], path: Path = CATALOGUE) -> Catalog:
    """Add what is new and drop what is gone, with nothing that would change by itself."""
    old, new = read(path), Catalog(locale="ja")
    for each in messages:
        japanese = _japanese(old, each)
        added = new.add(
            each.id, [japanese] if each.pluralizable else japanese, context=each.context
        )
        if known := _entry(old, each):
            added.user_comments = known.user_comments
            added.flags |= known.flags & {"fuzzy"}
    body = BytesIO()
    pofile.write_po(body, new, width=0, omit_header=True, sort_output=True)
    header = path.read_bytes().partition(b"\n\n")[0]
    path.write_bytes(header + b"\n\n" + body.getvalue().rstrip() + b"\n")
    return new


def _fault(message: Message, catalogue: Catalog) -> str | None:
    if not (known := _entry(catalogue, message)) or (message.pluralizable > known.pluralizable):
        return "missing"
    if not (japanese := _japanese(catalogue, message)):
        return "untranslated"
    if known.fuzzy:
        return "fuzzy"
    english = message.id if isinstance(message.id, str) else message.id[-1]
    same = set(_PLACEHOLDER.findall(english)) == set(_PLACEHOLDER.findall(japanese))
    return None if same else "placeholders differ"


def _entry(catalogue: Catalog, message: Message) -> Message | None:
    return catalogue.get(message.id, message.context)


def _japanese(catalogue: Catalog, message: Message) -> str:
    """Japanese has one form, whatever the count."""
    known = _entry(catalogue, message)
    forms = known.string if known and known.string else ""
    return forms if isinstance(forms, str) else forms[0]


def _folder(library: str) -> Path:
    spec = find_spec(library)
    return Path(str(spec and spec.origin)).parent


def _files(folder: Path, patterns: list[str]) -> list[Path]:
    found = (path for pattern in patterns for path in sorted(folder.glob(pattern)))
    return [path for path in found if "migrations" not in path.relative_to(folder).parts]
