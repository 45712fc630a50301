"""The Japanese catalogue. The wheel's build runs this file alone, so it imports nothing of ours."""

import os
import warnings
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
CATALOGUE = FOLDER / "ja" / "LC_MESSAGES" / "django.po"


def compile_catalogue(source: Path = CATALOGUE) -> Path:
    from babel.messages import mofile, pofile

    target, draft = source.with_suffix(".mo"), source.with_suffix(f".{os.getpid()}.mo")
    version = source.stat().st_mtime_ns
    with source.open("rb") as text, draft.open("wb") as compiled:
        mofile.write_mo(compiled, pofile.read_po(text, abort_invalid=True))
    os.utime(draft, ns=(version, version))
    return draft.replace(target)  # at once: another process may be starting too


def refresh(source: Path = CATALOGUE) -> None:
    """Compile a checkout's catalogue if it has changed. A wheel holds only the compiled one."""
    target = source.with_suffix(".mo")
    if not source.exists():
        return
    if target.exists() and target.stat().st_mtime_ns == source.stat().st_mtime_ns:
        return
    try:
        compile_catalogue(source)
    except OSError as error:  # a read-only checkout is no reason to miss a sweep
        warnings.warn(f"The Japanese catalogue is out of date: {error}", stacklevel=1)
