# One LLUDP packet: flags, sequence number, ack trailer, zero-coding and message number.
#
#   flags:1  sequence:4  extra:1 | number:1,2,4  extra bytes  body | acks:4K  K:1
#
# Only the middle part is zero-coded, and only as much of it is expanded as a caller needs.

cpdef enum Flag:
    HAS_ACKS = 0x10
    RESENT = 0x20
    RELIABLE = 0x40
    ZERO_CODED = 0x80

cdef enum:
    UNDEFINED_FLAGS = 0x0F
    HEADER_BYTES = 6
    LONGEST_NUMBER = 4
    MAX_EXPANDED = 8192     # the size of the viewer's own buffer
    DILATION_OFFSET = 8
    SOCKS_PREFIX = 10
    KNOWN_DILATIONS = 256
    KNOWN_BYTES = 14        # enough for a coded number, region handle and dilation

# Half of all packets are zero-coded object updates, and few of them differ in how they begin.
cdef struct KnownDilation:
    uint64_t start
    uint64_t rest           # the other six bytes, then the dilation

MAX_EXPANDED_BYTES = MAX_EXPANDED


cdef inline Cursor expand_zeros(
    Cursor coded, bint cut, uint8_t* out, size_t limit
) noexcept nogil:
    """Expand at most `limit` bytes. `00 n` is n zeros, and each further 00 before n adds 256."""
    cdef size_t i = 0, n = 0, run
    cdef uint8_t byte
    while i < coded.left and n < limit:
        byte = u8(coded, i)
        i += 1
        out[n] = byte
        n += 1
        if byte:
            continue
        run = 0
        while i < coded.left and u8(coded, i) == 0:
            run += 256
            i += 1
        if i < coded.left:
            run += u8(coded, i) - 1
            i += 1
        elif cut:
            break
        if run:
            run = min(run, limit - n)
            memset(out + n, 0, run)
            n += run
    return cursor(out, n)


cdef inline size_t trailer_bytes(const Packet* p) noexcept nogil:
    return 4 * p.acks + 1 if p.flags & HAS_ACKS and not is_cut(p) else 0


cdef inline Cursor plain_message(const Packet* p, uint8_t* scratch, size_t limit) noexcept nogil:
    """The number, extra bytes and body: at least `limit` bytes of them, if there are so many."""
    cdef Cursor coded = after(first(payload_of(p), p.length - trailer_bytes(p)), HEADER_BYTES)
    if p.flags & ZERO_CODED:
        return expand_zeros(coded, is_cut(p), scratch, limit)
    return coded


cdef inline size_t number_bytes(Cursor message) noexcept nogil:
    if u8(message, 0) != 0xFF:
        return 1
    return 2 if u8(message, 1) != 0xFF else 4


cdef inline size_t extra_bytes(const Packet* p) noexcept nogil:
    return u8(payload_of(p), 5)


cdef inline Cursor body_of(const Packet* p, uint8_t* scratch, size_t wanted) noexcept nogil:
    """The body, or at least its first `wanted` bytes. `scratch` holds MAX_EXPANDED bytes."""
    cdef size_t limit = min(LONGEST_NUMBER + extra_bytes(p) + wanted, <size_t>MAX_EXPANDED)
    cdef Cursor message = plain_message(p, scratch, limit)
    return after(message, number_bytes(message) + extra_bytes(p))


cdef inline Fate read_packet(
    const Tables* tables, Packet* p, uint8_t* scratch, KnownDilation* known
) noexcept nogil:
    """Fill in the LLUDP fields of a UDP datagram. Returns LLUDP, or how it is malformed."""
    cdef Cursor payload = payload_of(p)
    p.flags = u8(payload, 0)
    p.sequence = be32(payload, 1)
    p.message = p.acks = 0
    p.marks &= ~HAS_DILATION
    if p.length <= HEADER_BYTES:
        return MALFORMED_TOO_SHORT
    if p.flags & UNDEFINED_FLAGS:
        return MALFORMED_FLAGS
    if p.flags & HAS_ACKS and not is_cut(p):
        p.acks = u8(payload, p.length - 1)
        if trailer_bytes(p) + HEADER_BYTES >= p.length:
            p.acks = 0
            return MALFORMED_ACKS

    cdef Cursor coded = after(first(payload, p.length - trailer_bytes(p)), HEADER_BYTES)
    if likely(extra_bytes(p) == 0 and 0 < u8(coded, 0) < 0xFF):
        # A number of one byte is the same coded and plain.
        p.message = tables.high[u8(coded, 0)]
        p.channel = RESEND if p.flags & RESENT else tables.messages[p.message].channel
        if not tables.messages[p.message].traits & DILATION and p.channel != BY_LAYER:
            return LLUDP
        if p.flags & (ZERO_CODED | RESENT) == ZERO_CODED and p.channel != BY_LAYER:
            if likely(known != NULL and recall_dilation(p, coded, scratch, known)):
                return LLUDP
    return read_message(tables, p, scratch)


cdef inline bint recall_dilation(
    Packet* p, Cursor coded, uint8_t* scratch, KnownDilation* known
) noexcept nogil:
    if coded.left < KNOWN_BYTES + 2:
        return False
    cdef uint64_t start = be64(coded, 0), rest = be64(coded, 8) >> 16
    cdef Cursor plain
    known += (mix(start, rest) >> 32) % KNOWN_DILATIONS
    if unlikely(known.start != start or known.rest >> 16 != rest):
        plain = expand_zeros(first(coded, KNOWN_BYTES), True, scratch, 1 + DILATION_OFFSET + 2)
        if not has(plain, 1 + DILATION_OFFSET, 2):
            return False
        known[0] = KnownDilation(start, rest << 16 | le16(plain, 1 + DILATION_OFFSET))
    p.dilation = known.rest & 0xFFFF
    p.marks |= HAS_DILATION
    return True


cdef Fate read_message(const Tables* tables, Packet* p, uint8_t* scratch) noexcept nogil:
    """The number, and what the start of the body adds to it."""
    cdef size_t extra = extra_bytes(p)
    cdef Cursor message = plain_message(p, scratch, extra + 1 + DILATION_OFFSET + 2)
    cdef size_t width = number_bytes(message)
    if message.left < width + extra and not is_cut(p):
        return MALFORMED_NUMBER
    if message.left >= width:
        if width == 1:
            p.message = tables.high[u8(message, 0)]
        elif width == 2:
            p.message = tables.medium[u8(message, 1)]
        else:
            p.message = tables.low[be16(message, 2)]

    cdef const MessageInfo* info = &tables.messages[p.message]
    cdef Cursor body = after(message, width + extra)
    p.channel = info.channel
    if p.flags & RESENT:
        p.channel = RESEND
    elif p.channel == BY_LAYER:
        p.channel = tables.layer_channel[u8(body, 0)]
    elif info.traits & DILATION and has(body, DILATION_OFFSET, 2):
        p.dilation = le16(body, DILATION_OFFSET)
        p.marks |= HAS_DILATION
    return LLUDP


cdef Fit packet_fit(const Tables* tables, const Packet* p, uint8_t* scratch) noexcept nogil:
    """Whether the packet is a known message whose body has the catalogue's layout."""
    if p.verdict != LLUDP or p.message == 0:
        return MISFITS
    if p.marks & BLANKED:
        return FITS     # the original did, or it would be filler from its first byte on
    if is_cut(p) and p.flags & (ZERO_CODED | HAS_ACKS):
        return MAY_FIT
    cdef Cursor body = body_of(p, scratch, MAX_EXPANDED)
    return layout_fit(
        tables.layouts + tables.messages[p.message].layout,
        body,
        body.left + p.length - p.captured,
    )


cdef bint unwrap_socks(
    const Tables* tables, const Frame* f, Frame* inner, uint8_t* scratch
) noexcept nogil:
    """Read the frame as LLUDP behind a SOCKS5 header: 00 00 00 01, an IPv4 address, a port."""
    cdef Cursor payload = payload_of(&f.packet)
    if payload.left < SOCKS_PREFIX or be32(payload, 0) != 1:
        return False
    inner[0] = f[0]
    inner.key.proxied = <uint64_t>1 << 48 | <uint64_t>be32(payload, 4) << 16 | be16(payload, 8)
    inner.hash = key_hash(&inner.key)
    set_payload(&inner.packet, after(payload, SOCKS_PREFIX), f.packet.length - SOCKS_PREFIX)
    inner.packet.verdict = read_packet(tables, &inner.packet, scratch, NULL)
    return True
