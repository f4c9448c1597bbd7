# The bytes of listed packets, for decoding outside the engine. Only a later pass asks for them.

cdef struct BodyRow:
    uint32_t start      # in the data; the appended acks stand just before, as on the wire
    uint32_t length
    uint32_t missing    # bytes that a snap length cut off, or anonymising overwrote
    uint32_t bytes      # of the IP packet
    int32_t saved       # by zero-coding
    uint32_t number     # the message number's bytes, read as one big-endian number
    uint8_t zero_coded
    uint8_t overlong    # it expands past MAX_EXPANDED, and the rest was not read


cdef object body_type():
    cdef BodyRow row
    return np.asarray(<BodyRow[:1]>&row).dtype


ROW_TYPES["body"] = body_type()


def keep_whole(Protocol protocol not None, indexes):
    """Make rounds hold all bytes of these messages. The protocol must not be in use yet."""
    cdef Tables* t = &protocol.tables
    cdef size_t index
    for index in {0, *<list>t.high, *<list>t.medium, *<list>t.low}.intersection(indexes):
        if t.messages[index].hook == NO_HOOK:
            t.messages[index].hook = KEEP_WHOLE


cdef int append_body(
    Vec* data, BodyRow* row, const Tables* tables, const Packet* p, uint8_t* scratch
) except -1 nogil:
    cdef Cursor message = plain_message(p, scratch, MAX_EXPANDED + 1)
    cdef size_t width = number_bytes(message), i
    row.zero_coded = p.flags & ZERO_CODED != 0
    row.overlong = row.zero_coded and message.left > MAX_EXPANDED
    if row.overlong:
        message = first(message, MAX_EXPANDED)
    elif row.zero_coded and not is_cut(p):
        row.saved = <int32_t>message.left - <int32_t>(p.length - trailer_bytes(p) - HEADER_BYTES)
    for i in range(width):
        row.number = row.number << 8 | u8(message, i)
    cdef Cursor body = after(message, width + extra_bytes(p))
    row.missing, row.bytes = p.length - p.captured, p.ip_bytes
    if p.marks & BLANKED and tables.messages[p.message].hook not in (PACKET_ACK, PING, PONG):
        body, row.missing, row.saved = first(body, 0), p.length - HEADER_BYTES, 0
    vec_append_bytes(data, appended_acks(p))
    row.start, row.length = data.count, body.left
    return vec_append_bytes(data, body)


def packet_bodies(Round round not None, const uint32_t[::1] frames not None, size_t most_bytes):
    """The expanded bodies of these frames, whose numbers must rise: their bytes, and a row each.

    It stops after the body that reaches `most_bytes`, so there may be fewer rows than frames.
    """
    result = np.zeros(len(frames), ROW_TYPES["body"])
    cdef BodyRow* rows = <BodyRow*>data_of(result)
    cdef const Queue* q = &round.queue
    cdef const Packet* p
    cdef Vec data = Vec(NULL, 0, 0)
    cdef size_t i, done = 0, count = len(frames)
    cdef uint8_t scratch[MAX_EXPANDED + 1]
    try:
        with nogil:
            for i in range(q.tickets.count):
                if done == count or done and data.count >= most_bytes:
                    break
                p = queued_packet(q, <Ticket*>q.tickets.data + i)
                if p.number == frames[done]:
                    append_body(&data, &rows[done], &round.protocol.tables, p, scratch)
                    done += 1
        if done < count and (done == 0 or data.count < most_bytes):
            raise ValueError(f"frame {frames[done]} is not in this round")
        return data.data[:data.count] if data.count else b"", result[:done]
    finally:
        vec_free(&data)
