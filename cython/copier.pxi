# Copying chosen frames into a new capture, as the decoder comes to each.
#
# An earlier pass says which frames are packets of circuits. The fragments of a datagram wait in
# its Reassembly until the last one shows whose they are.

# Bits of a frame's kind.
cpdef enum Kind:
    ON_CIRCUIT = 1
    CHOSEN = 2
    PROXIED = 4

cdef enum:
    MOST_WAITING_BYTES = 1 << 18    # for one datagram

cdef struct Copying:
    const uint8_t* kinds    # by frame number
    size_t frames
    Window window
    bint everything         # and not only the chosen circuits
    KeyMap flows            # to the kind of their latest packet
    Vec fragments           # of the frame in hand: Records, each followed by its bytes
    Reassembly* unfinished  # the one that the frame in hand is a fragment of
    Writing writing
    Blanking* blanking      # NULL unless the copy is anonymous


cdef int put_waiting(Vec* waiting, const Record* r) except -1 nogil:
    vec_append_bytes(waiting, cursor(r, sizeof(Record)))
    return vec_append_bytes(waiting, r.data)


cdef bint next_waiting(Cursor* waiting, Record* r) noexcept nogil:
    if waiting.left < sizeof(Record):
        return False
    copy_out(waiting[0], r, sizeof(Record))
    r.data = first(after(waiting[0], sizeof(Record)), r.data.left)
    waiting[0] = after(waiting[0], sizeof(Record) + r.data.left)
    return True


cdef int copy_frame(Decoding* d, const Frame* f, const Record* r) except -1 nogil:
    cdef Copying* c = d.copying
    cdef bint verbatim = c.everything and c.blanking == NULL
    if f.fate == FRAGMENT and not verbatim:
        if c.unfinished.waiting.count + c.fragments.count < MOST_WAITING_BYTES:
            vec_append_bytes(&c.unfinished.waiting, vec_bytes(&c.fragments))
            put_waiting(&c.unfinished.waiting, r)
    elif f.fate != DEDUPLICATED and r.number < c.frames and is_within(c.window, f.packet.time):
        copy_whole(d, f, r[0])
    c.fragments.count = 0
    return 0


cdef int copy_whole(Decoding* d, const Frame* f, Record r) except -1 nogil:
    """A frame, with the fragments that it completes."""
    cdef Copying* c = d.copying
    cdef uint8_t kind = c.kinds[r.number], flow = kind
    cdef Cursor waiting = vec_bytes(&c.fragments)
    cdef Record earlier
    if kind:
        map_put(&c.flows, &f.key, <void*><size_t>kind)
    elif f.fate == OTHER_UDP and f.packet.verdict != LLUDP:
        flow = <size_t>map_get(&c.flows, &f.key)    # a malformed packet goes with its circuit
    if not (c.everything or flow & CHOSEN):
        return 0
    while next_waiting(&waiting, &earlier):
        if c.blanking != NULL:
            r.wire_bytes += earlier.wire_bytes
        else:
            copy_record(d, &earlier, f.packet.time)
    if c.blanking != NULL:
        blank_record(c.blanking, f, &r, kind, flow != 0)
    return copy_record(d, &r, f.packet.time)


cdef int copy_record(Decoding* d, const Record* r, int64_t time) except -1 nogil:
    if not d.copying.writing.started:
        start_file(&d.copying.writing, r.link_type, d.has_fine_times)
    return write_record(&d.copying.writing, r, time)


cdef class Copier:
    """Attached to a decoder, it writes the frames in `window`, or those of chosen circuits.

    `kinds` has a Kind for each frame number. With `pseudonyms`, the copy is anonymous.
    """

    cdef Copying state
    cdef const uint8_t[::1] kinds
    cdef object pseudonyms

    def __cinit__(
        self, Decoder decoder not None, const uint8_t[::1] kinds not None, tuple window not None,
        bint everything, bint pcapng, pseudonyms,
    ):
        cdef Copying* c = &self.state
        if decoder.copier is not None or decoder.state.number:
            raise ValueError("the decoder is in use")
        self.kinds, self.pseudonyms = kinds, pseudonyms
        c.kinds, c.frames = &kinds[0] if len(kinds) else NULL, len(kinds)
        c.window.start, c.window.end = window
        c.everything, c.writing.pcapng = everything, pcapng
        map_allocate(&c.flows, FIRST_MAP_SIZE)
        map_allocate(&c.writing.interfaces, FIRST_MAP_SIZE)
        if pseudonyms is not None:
            c.blanking = <Blanking*>allocate(sizeof(Blanking))
            c.blanking.tables = decoder.state.tables
            c.blanking.stand_ins.pseudonyms = <PyObject*>pseudonyms
            map_allocate(&c.blanking.stand_ins.places, FIRST_MAP_SIZE)
        decoder.copier, decoder.state.copying = self, c

    def __dealloc__(self):
        cdef Copying* c = &self.state
        free(c.flows.memory)
        vec_free(&c.fragments)
        free(c.writing.interfaces.memory)
        vec_free(&c.writing.out)
        vec_free(&c.writing.stamps)
        if c.blanking != NULL:
            free(c.blanking.stand_ins.places.memory)
            vec_free(&c.blanking.stand_ins.values)
            vec_free(&c.blanking.frame)
            vec_free(&c.blanking.spare)
            free(c.blanking)

    def take(self):
        """The bytes written since the last call, and the time and end of each record in them."""
        cdef Writing* w = &self.state.writing
        taken = w.out.data[:w.out.count] if w.out.count else b""
        stamps = copy_rows(&w.stamps, ROW_TYPES["stamp"])
        w.out.count = w.stamps.count = 0
        return taken, stamps

    def finish(self):
        """Make sure that even a copy without frames has its header."""
        cdef Writing* w = &self.state.writing
        if not w.started:
            start_file(w, LINK_ETHERNET, False)
            if w.pcapng:
                interface_for(w, LINK_ETHERNET, 0)
