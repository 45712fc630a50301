import json

import pytest

from retention import chain, packs
from retention.packs import layout
from tests.exports.support import edit, export, lived_in, regenerate_manifests, rows_of


@pytest.fixture
def out(gcs, tmp_path):
    export(lived_in(gcs)[0], tmp_path / "pack")
    return tmp_path / "pack"


def on_lines(change):
    def tamper(out):
        path = out / layout.ENTRIES
        path.write_text("".join(change(path.read_text().splitlines(keepends=True))))

    return tamper


def recompute(out):
    edit(out / layout.ENTRIES, "receipt.stored", "receipt.stolen")
    previous = chain.GENESIS
    for path in (out / layout.ENTRIES, out / layout.CLOSING):
        lines = []
        for sequence, _hash, leaf, text in (x.split("\t") for x in path.read_text().splitlines()):
            new = chain.leaf(text) if text else leaf
            previous = chain.link(previous, int(sequence), new)
            lines.append(f"{sequence}\t{previous}\t{new}\t{text}\n")
        path.write_text("".join(lines))
    return previous


def swap_originals(out):
    first, second = (out / "data" / row["original"] for row in rows_of(out, "receipts")[1:3])
    contents = first.read_bytes(), second.read_bytes()
    first.write_bytes(contents[1])
    second.write_bytes(contents[0])


def editing(name, old, new):
    return lambda out: edit(out / "data" / name, old, new)


TAMPERINGS = {
    "Entry 1 was edited": editing("proof/entries.tsv", "receipt.stored", "receipt.stolen"),
    "Entry 2 is missing": on_lines(lambda lines: [lines[0], *lines[2:]]),
    "Entry 2 is missing: entry 3": on_lines(lambda x: [x[0], x[2], x[1], *x[3:]]),
    "Entry 3 ": on_lines(lambda lines: [*lines[:2], lines[2][:40]]),
    "is missing: the log ends": lambda out: (out / layout.CLOSING).write_text(""),
    "contradict seal": recompute,
    "Entry 1 has no text": on_lines(lambda x: [x[0].rpartition("\t")[0] + "\t\n", *x[1:]]),
    "receipts.csv, row 3 (A): its details": editing("receipts.csv", ",-500,", ",-5000,"),
    "corrections.csv, row 2 (C)": editing("corrections.csv", ",1100,", ",2200,"),
    "deletion_events.csv, row": editing("deletion_events.csv", ",success,", ",lost,"),
    "holds.csv, row 2": editing("holds.csv", "Lawsuit", "Nothing"),
    "audit_log.csv does not show entry 1": editing("audit_log.csv", ".stored", ".stolen"),
    "does not match its checksum": swap_originals,
    "its original, data/": lambda out: next(out.glob("data/originals/*/*")).unlink(),
    "cover.html was changed": editing("cover.html", "1,700", "7,100"),
    "seals.json is missing": lambda out: (out / layout.SEALS).unlink(),
}


@pytest.mark.parametrize("named", TAMPERINGS)
def test_tampering_is_named_with_or_without_new_manifests(out, named):
    TAMPERINGS[named](out)
    assert "manifest" in packs.verify(out).problems[0]
    regenerate_manifests(out)
    assert named in packs.verify(out).problems[0]


def test_an_original_that_no_row_names_is_found(out):
    (out / "data/originals/extra.pdf").write_text("x")
    assert "data/originals/extra.pdf is named by no row." in packs.verify(out).problems


def test_a_forged_seal_differs_from_the_one_in_the_store(out, gcs):
    carried = json.loads((out / layout.SEALS).read_text())[-1]
    carried["says"]["hash"] = recompute(out)
    (out / layout.SEALS).write_text(json.dumps([carried]))
    regenerate_manifests(out)
    report = packs.verify(out)
    stored = gcs.get(report.seal_place.removeprefix(f"gs://{gcs.bucket}/"))
    assert report.seal.hash not in stored.content.decode()


def test_the_command_needs_no_installation_and_prints_the_seal(out, manage, tmp_path):
    env = {"RETENTION_HOME": tmp_path / "home", "DATABASE_URL": "nonsense", "SECRET_KEY": None}
    result = manage("verify_audit", out, env=env)
    assert (result.returncode, result.stderr) == (0, "")
    assert packs.verify(out).seal.hash in result.stdout
    assert "gcloud storage cat gs://" in result.stdout
    assert not (tmp_path / "home").exists()
    swap_originals(out)
    assert manage("verify_audit", out, env=env).returncode == 1
    assert "not an unpacked" in manage("verify_audit", tmp_path, env=env).stderr
