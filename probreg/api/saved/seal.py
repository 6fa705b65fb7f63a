"""A checksum after the end of an HDF5 file, so that damage is found before HDF5 parses anything.

HDF5 ignores what follows the end that its superblock records, so other programs still read the file.
"""

import hashlib

_MARK = b"\nprobreg-sha256:"
_LENGTH = len(_MARK) + 64
_HDF5 = b"\x89HDF\r\n\x1a\n"
_END_ADDRESS = {0: slice(40, 48), 1: slice(44, 52), 2: slice(28, 36), 3: slice(28, 36)}


def seal_for(content: bytes) -> bytes:
    return _MARK + hashlib.sha256(content).hexdigest().encode()


def is_sealed(file: bytes) -> bool:
    """Whether the file ends in the checksum of all that comes before."""
    return file[-_LENGTH:] == seal_for(file[:-_LENGTH])


def is_bare_hdf5(file: bytes) -> bool:
    """Whether this is HDF5 with nothing after its end: so never sealed, rather than damaged."""
    if not file.startswith(_HDF5) or len(file) < 64 or file[8] not in _END_ADDRESS:
        return False
    return int.from_bytes(file[_END_ADDRESS[file[8]]], "little") == len(file)
