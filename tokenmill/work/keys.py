"""Keys, under which finished work is kept: the same inputs and options give the same key."""

import hashlib

from tokenmill.version import __version__


def key_of(*parts: object) -> str:
    """A hash of the parts' `repr`, which must therefore show everything that matters."""
    return hashlib.sha256(ascii((__version__, parts)).encode()).hexdigest()[:24]
