import gettext
import os

import pytest
from babel.messages import Catalog, Message

from retention_console import messages
from retention_console.messages import extracting

HEADER = messages.CATALOGUE.read_text("utf-8").partition("\n\n")[0]


def write(folder, entries):
    path = folder / "django.po"
    path.write_text(f"{HEADER}\n\n{entries}\n", "utf-8")
    return path


def compiled(source):
    with source.with_suffix(".mo").open("rb") as file:
        return gettext.GNUTranslations(file)


def test_every_string_that_the_console_shows_has_its_japanese():
    if faults := extracting.faults(extracting.needed(), extracting.read()):
        advice = f"Run `make messages`, then translate these in {messages.CATALOGUE}:"
        pytest.fail("\n".join([advice, *faults]), pytrace=False)


@pytest.mark.parametrize(
    ("entry", "fault"),
    [
        ({"id": "Something else", "string": "別"}, "missing"),
        ({"string": "%(count)s件", "context": "another"}, "missing"),
        ({"string": ""}, "untranslated"),
        ({"string": "%(count)s件", "flags": ["fuzzy"]}, "fuzzy"),
        ({"string": "数件"}, "placeholders differ"),
        ({"string": "%(count)d件"}, "placeholders differ"),
        ({"string": "%(count)s件、100%"}, "placeholders differ"),
        ({"string": "<b>%(count)s件"}, "placeholders differ"),
    ],
)
def test_a_faulty_translation_is_named(entry, fault):
    catalogue = Catalog(locale="ja")
    catalogue.add(**{"id": "%(count)s held", **entry})

    found = extracting.faults([Message("%(count)s held")], catalogue)

    assert found == [f"{fault}: '%(count)s held'"]


def test_strings_are_found_in_code_pages_and_mails(tmp_path):
    sources = {
        "a.py": '_("One" " line"); ngettext_lazy("row", "rows", "n"); pgettext("verb", "Void")',
        "b.html": '    <p>\n  {% translate "Page" %}\n <i title="{{ _("Tip") }}">',
        "c.txt": "It's {% blocktranslate %}Dear {{ name }}{% endblocktranslate %}",
    }
    for name, text in sources.items():
        (tmp_path / name).write_text(text)

    found = list(extracting.strings_in(sorted(tmp_path.iterdir())))

    expected = ["One line", ("row", "rows"), "Void", "Page", "Tip", "Dear %(name)s"]
    assert [each.id for each in found] == expected
    assert found[2].context == "verb"


def test_an_update_keeps_translations_adds_the_new_and_drops_the_unused(tmp_path):
    path = write(tmp_path, '#, fuzzy\nmsgid "Hold"\nmsgstr "保全"\n\nmsgid "Old"\nmsgstr "旧"')

    extracting.update([Message("New"), Message("Hold")], path)

    entries = '#, fuzzy\nmsgid "Hold"\nmsgstr "保全"\n\nmsgid "New"\nmsgstr ""'
    assert path.read_text("utf-8") == f"{HEADER}\n\n{entries}\n"


def test_the_catalogue_is_compiled_again_only_once_it_has_changed(tmp_path):
    source = write(tmp_path, 'msgid "Hold"\nmsgstr "保留"')
    os.utime(source, (0, 0))
    messages.refresh(source)
    first = source.with_suffix(".mo").stat().st_ino
    messages.refresh(source)
    assert source.with_suffix(".mo").stat().st_ino == first

    messages.refresh(write(tmp_path, 'msgid "Hold"\nmsgstr "保全"'))

    assert compiled(source).gettext("Hold") == "保全"


def test_a_catalogue_that_cannot_be_compiled_to_disk_stops_nothing(tmp_path):
    source = write(tmp_path, "")
    source.with_suffix(f".{os.getpid()}.mo").mkdir()

    with pytest.warns(UserWarning, match="out of date"):
        messages.refresh(source)
