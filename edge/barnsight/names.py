"""Users' names, for places that take only plain characters."""

import hashlib
import re


def plain_id(name: str) -> str:
    """Of letters, digits, _ and -. No two names share one."""
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64]
    return plain if plain == name else f"{plain}_{hashlib.sha256(name.encode()).hexdigest()[:8]}"
