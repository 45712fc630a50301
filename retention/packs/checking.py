"""From a seal to the chain, from the chain to the rows, and from the rows to the originals.

Manifests only show accidents: anyone can write new ones. So the chain ends in an entry that holds
the digest of every other file, and a seal vouches for that entry.
"""

import csv
import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from retention import proof
from retention.errors import Refused
from retention.packs import layout
from retention.packs.bag import Bag
from retention.packs.rows import Sheets

MOST_NAMED = 20  # of each check
_UNREADABLE = (OSError, ValueError, LookupError, TypeError, AttributeError, csv.Error, Refused)


@dataclass
class Report:
    problems: list[str] = field(default_factory=list)
    summary: dict[str, Any] = field(default_factory=dict)
    finding: proof.Finding | None = None
    seal: proof.Sealed | None = None  # the one that everything rests on
    seal_place: str = ""


def verify(root: Path) -> Report:
    if not (root / layout.DECLARATION).is_file():
        raise Refused(f"{root} is not an unpacked inspection pack: it has no {layout.DECLARATION}.")
    try:
        check = _Check(Bag(root))
    except OSError as error:
        raise Refused(f"Can't read {error.filename}: {error.strerror}.") from error
    check.run("The manifest", check.bag.faults())
    if check.run("The chain", check.chain()):  # or else the log is no measure for the rest
        check.run("A table", check.rows())
        check.run("The closing entry", check.closing())
    return check.report


def entries(*paths: Path) -> Iterator[proof.Entry]:
    for path in paths:
        with path.open(encoding="utf-8", errors="replace", newline="\n") as file:
            for line in file:
                try:
                    sequence, link, leaf, text = line.removesuffix("\n").split("\t")
                    yield int(sequence), text or None, leaf, link
                except ValueError:
                    continue  # the chain's check then names this entry as missing


class _Check:
    def __init__(self, bag: Bag) -> None:
        self.bag, self.report = bag, Report()

    def run(self, what: str, faults: Iterator[str]) -> bool:
        problems, count = self.report.problems, 0
        try:
            for count, fault in enumerate(faults, 1):
                if count <= MOST_NAMED:
                    problems.append(fault)
        except _UNREADABLE as error:
            problems.append(f"{what} can't be read: {error}")
            return False
        if count > MOST_NAMED:
            problems.append(f"And {count - MOST_NAMED:,} more like these.")
        return not count

    def chain(self) -> Iterator[str]:
        report = self.report
        report.summary = summary = json.loads(self.bag[layout.SUMMARY].read_bytes())
        if summary["format"] != layout.FORMAT:
            raise Refused(f"format {summary['format']} needs a later release.")
        carried = json.loads(self.bag[layout.SEALS].read_bytes())
        seals = [proof.parse(json.dumps(each["says"]).encode()) for each in carried]
        report.seal = max(seals, key=lambda seal: seal.number)
        report.seal_place = carried[seals.index(report.seal)]["place"]
        if {seal.chain for seal in seals} != {summary["tenant"]["id"]}:
            yield "A seal is another tenant's."
        stream = entries(self.bag[layout.ENTRIES], self.bag[layout.CLOSING])
        report.finding = found = proof.check(stream, seals)
        if found.fault:
            yield found.fault.message
        elif report.seal.sequence != found.entries:
            yield f"Entry {report.seal.sequence + 1} comes after the newest seal."

    def rows(self) -> Iterator[str]:
        summary = self.report.summary
        if not (summary["from"] or summary["to"]):
            hidden = (entry[0] for entry in entries(self.bag[layout.ENTRIES]) if not entry[1])
            if first := next(hidden, None):
                yield f"Entry {first} has no text, though this is a full pack."
        yield from Sheets(self.bag, summary).faults()

    def closing(self) -> Iterator[str]:
        [(sequence, text)] = [(e[0], e[1]) for e in entries(self.bag[layout.CLOSING]) if e[1]]
        said, summary, hashes = json.loads(text), self.report.summary, self.bag.hashes
        if (said["event"], said["subject"]) != (layout.CLOSING_EVENT, summary["id"]):
            raise Refused(f"entry {sequence} does not close this pack.")
        files, originals = said["details"]["files"], hashlib.sha256()
        for name in self.bag.listed():
            if name.startswith(layout.ORIGINALS):
                originals.update(layout.manifest_line(name, hashes.get(name, "")))
            elif name not in (*files, layout.CLOSING, layout.SEALS):
                yield f"{name} was added after entry {sequence} closed the pack."
        for name, sha256 in files.items():
            if hashes.get(name) != sha256:
                yield f"{name} was changed after entry {sequence} closed the pack."
        if originals.hexdigest() != said["details"]["originals"]:
            yield f"The originals were changed after entry {sequence} closed the pack."
        for name, why in summary["absent"].items():
            yield f"The pack was made without {name} ({why}), as its cover says."
