"""Native code in the cache. A file ends with the digest of the rest: loading a truncated one kills the process."""

import hashlib
from pathlib import Path

_DIGEST_BYTES = hashlib.sha256().digest_size


def is_whole(entry: Path) -> bool:
    try:
        content = entry.read_bytes()
    except OSError:
        return False
    return hashlib.sha256(content[:-_DIGEST_BYTES]).digest() == content[-_DIGEST_BYTES:]


def publish(built: Path, entry: Path) -> None:
    """Seals a file, and renames it into place."""
    content = built.read_bytes()
    built.write_bytes(content + hashlib.sha256(content).digest())
    built.replace(entry)
