"""Random message bodies with their values, and object records, from the protocol's description.

It imports nothing from the package. A layout is a list of (block, repeats or None, fields), and a
field is (name, type, size).
"""

import re
import socket
import struct
import uuid

from support.wire import AGENT, SESSION, high, low, medium, variable

_FLOATS = {"LLVector3": "fff", "LLQuaternion": "fff", "LLVector4": "ffff", "LLVector3d": "ddd"}
PRIM, AVATAR, GRASS, NEW_TREE, TREE = 9, 47, 95, 111, 255


def template_layouts(text):
    """By name: the number's bytes and the layout."""
    stack = [[]]
    for token in re.findall(r"[{}]|[^\s{}]+", re.sub(r"//.*", "", text)):
        if token == "{":
            stack.append([])
        else:
            done = stack.pop() if token == "}" else token
            stack[-1].append(done)

    def block(name, kind, *rest):
        repeats = {"Single": 1, "Variable": None}.get(kind, rest and rest[0])
        fields = [(f[0], f[1], int(f[2]) if f[2:] else 0) for f in rest if isinstance(f, list)]
        return name, repeats and int(repeats), fields

    return {
        m[0]: (number_bytes(m[1], int(m[2], 0)), [block(*b) for b in m if isinstance(b, list)])
        for m in stack[0]
        if isinstance(m, list)
    }


def number_bytes(frequency, number):
    return {"High": high, "Medium": medium}.get(frequency, low)(number & 0xFFFF)


def random_field(chance, kind, size):
    """Its bytes and its value. That of a Variable field is given as bytes, without a final NUL."""

    def noise(count):
        return bytes(chance.choice((0, 0, 255, chance.randrange(256))) for _ in range(count))

    if kind in _FLOATS or kind in ("F32", "F64"):
        codes = _FLOATS.get(kind) or {"F32": "f", "F64": "d"}[kind]
        values = [chance.randrange(-(2**20), 2**20) / 64 for _ in codes]
        return struct.pack("<" + codes, *values), values if kind in _FLOATS else values[0]
    if whole := re.fullmatch(r"([US])(\d+)", kind):
        data = noise(int(whole[2]) // 8)
        return data, int.from_bytes(data, "little", signed=whole[1] == "S")
    if kind == "BOOL":
        return (data := noise(1)), data != b"\0"
    if kind == "LLUUID":
        return (data := noise(16)), str(uuid.UUID(bytes=data))
    if kind == "IPADDR":
        return (data := noise(4)), socket.inet_ntoa(data)
    if kind == "IPPORT":
        return (data := noise(2)), 256 * data[0] + data[1]
    if kind == "Fixed":
        return (data := noise(size)), data
    length = chance.choice((0, 1, 7, 30, 255 if size == 1 else 300))
    data = noise(length - 1) + b"\xfe" if length else b""
    return variable(data, size), data if length else None


def random_body(chance, layout):
    body, blocks = b"", {}
    for name, repeats, fields in layout:
        if repeats is None:
            repeats = chance.randrange(3)
            body += bytes([repeats])
        blocks[name] = [{} for _ in range(repeats)]
        for values in blocks[name]:
            for field, kind, size in fields:
                data, values[field] = random_field(chance, kind, size)
                body += data
    return body, blocks


def object_id(local_id):
    return uuid.UUID(int=0xABCD << 112 | local_id)


def _update(number, records):
    return high(number) + struct.pack("<QHB", 1 << 40, 65535, len(records)) + b"".join(records)


def full(local_id, code=PRIM, *, id=None, parent=0, particles=b"", names=b"", texture=b""):
    return b"".join(
        [
            struct.pack("<IB", local_id, 0) + (id or object_id(local_id)).bytes,
            struct.pack("<IBBB3f", 1, code, 3, 0, 1, 1, 1),
            variable(b"\1" * (76 if code == AVATAR else 60)),
            struct.pack("<II", parent, 0) + bytes(23),
            *(variable(texture, 2), variable(b""), variable(names, 2), variable(b"", 2)),
            *(variable(b""), bytes(4), variable(b""), variable(particles), variable(b"\0")),
            bytes(66),
        ]
    )


def compressed(local_id, code=PRIM, *, id=None, flags=0, more=b"", update_flags=0):
    data = (id or object_id(local_id)).bytes + struct.pack("<IB", local_id, code) + bytes(43)
    data += struct.pack("<I", flags) + bytes(16) + more
    return struct.pack("<I", update_flags) + variable(data, 2)


def terse(local_id, avatar=False):
    data = struct.pack("<IBB", local_id, 0, avatar) + b"\1" * (54 if avatar else 38)
    return variable(data) + variable(b"", 2)


def full_updates(*records):
    return _update(12, records)


def compressed_updates(*records):
    return _update(13, records)


def terse_updates(*records):
    return _update(15, records)


def offers(*local_ids, crc=7):
    return _update(14, [struct.pack("<3I", each, crc, 0) for each in local_ids])


def kills(*local_ids):
    return high(16) + struct.pack(f"<B{len(local_ids)}I", len(local_ids), *local_ids)


def requests(*local_ids):
    records = b"".join(struct.pack("<BI", 0, each) for each in local_ids)
    return medium(3) + AGENT.bytes + SESSION.bytes + bytes([len(local_ids)]) + records


def keys(flags, agent=AGENT):
    return high(4) + agent.bytes + SESSION.bytes + b"\1" * 77 + struct.pack("<IB", flags, 0)
