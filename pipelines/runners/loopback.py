"""A copy of the job server's jar in which Beam's gRPC services listen on loopback only.

One Java method starts them all: the job and artifact services, and the six services of each Python
worker. It is given a loopback address, but passes on only the port, so each service listens on
every interface, without authentication. Beam has no setting for this, so the copy changes one call:

    NettyServerBuilder.forPort(address.getPort())    becomes
    NettyServerBuilder.forAddress(address)

Flink and Spark ship the jar to their nodes, so the change holds there too. It has to be a copy of
the whole jar, because Spark's executors search several jars in no fixed order.
"""

import os
import re
import shutil
import struct
import tempfile
import zipfile
from pathlib import Path

import xxhash

SERVER_FACTORY = "org/apache/beam/sdk/fn/server/ServerFactory$InetSocketAddressServerFactory.class"

# A class file (The Java Virtual Machine Specification, chapter 4) is laid out as
#     magic and version: 8 bytes | constant count: 2 bytes | constants, from index 1 | code, etc.
# Each constant starts with a tag. Code refers to constants by index, so more can be appended.
_COUNT_AT, _CONSTANTS_AT = 8, 10
_UTF8, _LONG, _DOUBLE, _METHOD, _NAME_AND_TYPE = 1, 5, 6, 10, 12
_USUAL_SIZE = 5
_OTHER_SIZES = {_LONG: 9, _DOUBLE: 9, 7: 3, 8: 3, 15: 4, 16: 3, 19: 3, 20: 3}
_NO_OPERATION, _INVOKE_VIRTUAL, _INVOKE_STATIC = b"\x00", b"\xb6", b"\xb8"


def loopback_jar(jar: Path, cache: Path) -> Path:
    """The changed copy of `jar`, which is made again only if the jar has been modified."""
    copy = cache / f"{jar.stem}-{xxhash.xxh64_hexdigest(bytes(jar.resolve()))}.jar"
    modified = jar.stat().st_mtime_ns
    if zipfile.is_zipfile(copy) and copy.stat().st_mtime_ns == modified:
        return copy
    with tempfile.TemporaryDirectory(dir=cache) as scratch:
        draft = shutil.copyfile(jar, Path(scratch, copy.name))
        with zipfile.ZipFile(draft, "a") as archive:
            changed = bind_to_address(archive.read(SERVER_FACTORY))
            archive.filelist.remove(archive.NameToInfo.pop(SERVER_FACTORY))
            archive.writestr(SERVER_FACTORY, changed)
        os.utime(draft, ns=(modified, modified))
        return draft.replace(copy)


def bind_to_address(class_file: bytes) -> bytes:
    """The class, with the call changed. Raises ValueError if it has no such call, or several."""
    constants, code = _parse_constants(class_file)

    def find(start: bytes) -> int:
        (index,) = (index for index, each in enumerate(constants) if each.startswith(start))
        return index

    def append(constant: bytes) -> int:
        constants.append(constant)
        return len(constants) - 1

    old_signature = find(struct.pack(">BH", _NAME_AND_TYPE, find(_utf8(b"forPort"))))
    ((old_method, builder),) = (
        (index, int.from_bytes(each[1:3]))
        for index, each in enumerate(constants)
        if each[:1] + each[3:] == struct.pack(">BH", _METHOD, old_signature)
    )
    old_type = constants[int.from_bytes(constants[old_signature][3:])][3:]
    new_type = old_type.replace(b"(I)", b"(Ljava/net/SocketAddress;)")
    signature = _reference(_NAME_AND_TYPE, append(_utf8(b"forAddress")), append(_utf8(new_type)))
    new_method = append(_reference(_METHOD, builder, append(signature)))

    # The new instructions are as long as the old, so that no jump in the method moves.
    old_calls = _INVOKE_VIRTUAL + b".." + re.escape(_INVOKE_STATIC + old_method.to_bytes(2))
    before, after = re.split(old_calls, code, flags=re.DOTALL)
    new_call = _NO_OPERATION * 3 + _INVOKE_STATIC + new_method.to_bytes(2)
    header = class_file[:_COUNT_AT] + len(constants).to_bytes(2)
    return b"".join([header, *constants, before, new_call, after])


def _parse_constants(class_file: bytes) -> tuple[list[bytes], bytes]:
    """The constants by index, and all that follows them. An unused index holds no bytes."""
    constants, at = [b""], _CONSTANTS_AT
    while len(constants) < int.from_bytes(class_file[_COUNT_AT:_CONSTANTS_AT]):
        tag, length = struct.unpack_from(">BH", class_file, at)
        size = 3 + length if tag == _UTF8 else _OTHER_SIZES.get(tag, _USUAL_SIZE)
        constants.append(class_file[at : at + size])
        if tag in (_LONG, _DOUBLE):  # These take two indices.
            constants.append(b"")
        at += size
    return constants, class_file[at:]


def _utf8(text: bytes) -> bytes:
    return struct.pack(">BH", _UTF8, len(text)) + text


def _reference(tag: int, first_index: int, second_index: int) -> bytes:
    return struct.pack(">BHH", tag, first_index, second_index)
