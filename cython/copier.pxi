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

# One direction between the ends of a circuit, as its latest packet left it.
cdef struct Way:
    uint32_t sequence
    uint8_t kind

cdef struct Copying:
    const uint8_t* kinds    # by frame number
    size_t frames
    Window window
    bint everything         # and not only the chosen circuits
    KeyMap places           # a key to 1 + its place in `ways`
    Vec ways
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


cdef Way* way_of(Copying* c, const Key* key) noexcept nogil:
    cdef size_t place = <size_t>map_get(&c.places, key)
    return <Way*>c.ways.data + place - 1 if place else NULL


cdef Py_ssize_t find_carried(
    Decoding* d, const Frame* f, Frame* inner, Carried* carried
) except -1 nogil:
    """Returns the frame's Kind. A malformed packet has that of the packet before it."""
    cdef Copying* c = d.copying
    cdef uint8_t kind = c.kinds[f.packet.number]
    if f.fate != OTHER_UDP:
        return 0
    if (kind == 0 or kind & PROXIED) and unwrap_socks(d.tables, f, inner, d.scratch):
        if kind or way_of(c, &inner.key) != NULL:
            f = inner
    cdef Way* way = way_of(c, &f.key)
    if kind == 0 and (way == NULL or f.packet.verdict == LLUDP):
        return 0
    if way == NULL:
        way = <Way*>vec_push(&c.ways, sizeof(Way))
        map_put(&c.places, &f.key, <void*><size_t>c.ways.count)
    if kind:
        way[0] = Way(f.packet.sequence or way.sequence, kind)
    cdef Key back = reversed_key(&f.key)
    cdef const Way* reverse = way_of(c, &back)
    carried[0] = Carried(&f.packet, reverse.sequence if reverse != NULL else 0)
    return way.kind


cdef int copy_whole(Decoding* d, const Frame* f, Record r) except -1 nogil:
    """A frame, with the fragments that it completes."""
    cdef Copying* c = d.copying
    cdef Cursor waiting = vec_bytes(&c.fragments)
    cdef Carried carried = Carried(NULL, 0)
    cdef Record earlier
    cdef Frame inner
    if not (find_carried(d, f, &inner, &carried) & CHOSEN or c.everything):
        return 0
    while next_waiting(&waiting, &earlier):
        if c.blanking != NULL:
            r.wire_bytes += earlier.wire_bytes
            r.cut |= earlier.cut
        else:
            write_record(&c.writing, &earlier, f.packet.time)
    if c.blanking != NULL:
        blank_record(c.blanking, f, &r, carried)
    return write_record(&c.writing, &r, f.packet.time)


cdef class Copier:
    """Attached to a decoder, it writes the frames in `window`, or those of chosen circuits.

    `kinds` has a Kind for each frame number. With `pseudonyms`, the copy is anonymous.
    """

    cdef Copying state
    cdef const uint8_t[::1] kinds
    cdef object pseudonyms

    def __cinit__(
        self, Decoder decoder not None, const uint8_t[::1] kinds not None, tuple window not None,
        bint everything, bint pcapng, bint nanoseconds, pseudonyms,
    ):
        cdef Copying* c = &self.state
        if decoder.copier is not None or decoder.state.number:
            raise ValueError("the decoder is in use")
        self.kinds, self.pseudonyms = kinds, pseudonyms
        c.kinds, c.frames = &kinds[0] if len(kinds) else NULL, len(kinds)
        c.window.start, c.window.end = window
        c.everything, c.writing.pcapng = everything, pcapng
        c.writing.fraction_ns = 1 if nanoseconds else 1000
        map_allocate(&c.places, FIRST_MAP_SIZE)
        map_allocate(&c.writing.interfaces, FIRST_MAP_SIZE)
        if pseudonyms is not None:
            c.blanking = <Blanking*>allocate(sizeof(Blanking))
            c.blanking.tables = decoder.state.tables
            c.blanking.stand_ins.pseudonyms = <PyObject*>pseudonyms
            map_allocate(&c.blanking.stand_ins.places, FIRST_MAP_SIZE)
        decoder.copier, decoder.state.copying = self, c

    def __dealloc__(self):
        cdef Copying* c = &self.state
        free(c.places.memory)
        vec_free(&c.ways)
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
            start_file(w, LINK_ETHERNET)
            if w.pcapng:
                interface_for(w, LINK_ETHERNET, 0)
