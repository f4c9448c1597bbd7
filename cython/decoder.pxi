# Stage one: chunks of a capture in, batches of Frame records out.

cdef enum Format:
    UNDECIDED
    PCAP
    PCAPNG

cdef enum:
    RECENT_FRAMES = 1 << 16

cdef struct Interface:
    uint32_t link_type
    uint32_t snap_length
    uint8_t resolution      # as pcapng's if_tsresol
    int64_t offset_s
    int64_t dropped         # -1 unless a statistics block says
    int64_t dropped_between # as the packet blocks say

# A packet record as the container gives it.
cdef struct Record:
    Cursor data
    int64_t time            # Unix nanoseconds, or NO_TIME
    uint32_t wire_bytes
    uint32_t link_type
    uint32_t number
    uint16_t interface
    bint cut

cdef struct Clock:
    int64_t start           # Unix time of the first frame, or NO_TIME
    int64_t last            # the latest stamp believed, as written
    int64_t shift           # added to stamps, to undo steps of the capture's clock
    int64_t last_step       # the latest step back, which a jump forward may cancel
    bint holding
    Record held             # a frame whose stamp the next frame must confirm
    Vec held_bytes

cdef struct Reassembly:
    Key key
    int64_t time
    Vec data
    uint8_t* filled         # a byte for each unit of 8 bytes
    uint32_t units
    uint32_t length         # known once the last fragment is seen
    uint32_t captured       # the first byte that a snap length cut off
    uint32_t ip_bytes
    Vec waiting             # for copier.pxi: the records of its fragments

cdef struct Recent:
    uint64_t digest
    int64_t time

cdef struct DecoderTotals:
    uint64_t frames
    uint64_t wire_bytes
    uint64_t udp_datagrams
    uint64_t cut_frames
    uint64_t untimed_frames
    uint64_t stray_times
    uint64_t clock_steps
    uint64_t abandoned_datagrams
    uint64_t blanked_frames
    int64_t dropped
    int64_t unsupported_link_type
    bint fine_times         # some stamps may not be whole microseconds

cdef struct Decoding:
    const Tables* tables
    Limits limits
    DecoderTotals totals
    Clock clock
    Vec* frames             # of the batch being filled
    Vec* blocks             # memory that lives as long as that batch
    Format format
    bint big_endian
    uint32_t record_header  # pcap only
    uint32_t fraction_ns    # pcap only
    Vec interfaces
    Vec carry               # the start of a record that the last chunk ended in
    uint64_t offset         # in the current file, of the next record
    uint32_t number
    const char* damage
    bint may_be_cut         # the frame in hand may be shorter than its IP header says
    uint32_t cut_bytes      # what its record says is missing
    uint32_t depth          # tunnels entered in the frame in hand
    Reassembly* reassemblies
    Recent* recent          # NULL unless doubles are removed
    Copying* copying        # NULL unless frames are copied
    KnownDilation dilations[KNOWN_DILATIONS]
    uint8_t scratch[MAX_EXPANDED]


cdef int keep_for_batch(Decoding* d, Cursor data, Cursor* kept) except -1 nogil:
    cdef void* copy = owned_block(d.blocks, data.left)
    copy_out(data, copy, data.left)
    kept[0] = cursor(copy, data.left)
    return 0


cdef inline int emit_frame(
    Decoding* d, const Record* r, int64_t time, uint8_t marks
) except -1 nogil:
    cdef Frame* f = <Frame*>vec_extend(d.frames, sizeof(Frame))
    # Compilers would clear the whole frame with an instruction that is slow to start.
    memset(&f.packet, 0, sizeof(Packet))
    f.key.ports, f.key.proxied, f.hash = 0, 0, 0
    cdef Packet* p = &f.packet
    p.time, p.marks, p.number, p.interface = time, marks, r.number, r.interface
    d.totals.frames += 1
    d.totals.wire_bytes += r.wire_bytes
    if likely(r.link_type == LINK_ETHERNET and read_plain_udp(d, f, r.data)):
        f.fate = OTHER_UDP
    else:
        read_layers(d, f, r[0])
    if likely(f.fate == OTHER_UDP):
        d.totals.udp_datagrams += 1
        f.hash = key_hash(&f.key)
        p.verdict = read_packet(d.tables, p, d.scratch, d.dilations)
    d.totals.cut_frames += (r.data.left < r.wire_bytes) | is_cut(p)
    if unlikely(d.copying != NULL):
        copy_frame(d, f, r)
    return 0


cdef int read_layers(Decoding* d, Frame* f, Record r) except -1 nogil:
    d.cut_bytes = r.wire_bytes - r.data.left if r.data.left < r.wire_bytes else 0
    d.may_be_cut = r.cut
    d.depth = 0
    f.fate = read_link(d, f, r.data, r.link_type)
    d.totals.blanked_frames += f.packet.marks & BLANKED != 0
    return 0


cdef class Batch:
    """The frames of one chunk. They point into the chunk, which must not change meanwhile."""

    cdef Vec frames
    cdef Vec blocks
    cdef const uint8_t[::1] chunk
    cdef int64_t start

    def __len__(self):
        return self.frames.count

    def __dealloc__(self):
        vec_free(&self.frames)
        free_blocks(&self.blocks)


cdef class Decoder:
    """Reads the files of one capture, each as a series of chunks."""

    cdef Decoding state
    cdef Protocol protocol
    cdef object copier

    def __cinit__(self, Protocol protocol not None, dict limits, bint dedup):
        cdef Decoding* d = &self.state
        self.protocol = protocol
        d.tables = &protocol.tables
        d.limits = limits
        d.clock.start = d.clock.last = NO_TIME
        d.totals.dropped = d.totals.unsupported_link_type = -1
        if dedup:
            d.recent = <Recent*>allocate(RECENT_FRAMES * sizeof(Recent))

    def __dealloc__(self):
        cdef Decoding* d = &self.state
        abandon_fragments(d)
        free(d.recent)
        vec_free(&d.interfaces)
        vec_free(&d.carry)
        vec_free(&d.clock.held_bytes)

    cdef Decoding* filling(self, Batch batch) noexcept:
        batch.frames.count = 0
        free_blocks(&batch.blocks)
        self.state.frames, self.state.blocks = &batch.frames, &batch.blocks
        return &self.state

    def decode(self, const uint8_t[::1] chunk not None, Batch batch not None):
        """Replace the batch's frames by those that this chunk completes."""
        cdef Decoding* d = self.filling(batch)
        batch.chunk = chunk
        if chunk.shape[0]:
            with nogil:
                read_chunk(d, cursor(&chunk[0], chunk.shape[0]))
        batch.start = d.clock.start

    def end_file(self):
        """Get ready for another file. Returns the bytes left over from an unfinished record."""
        cdef Decoding* d = &self.state
        left_over = d.carry.count
        end_section(d)
        d.format, d.carry.count, d.offset, d.damage = UNDECIDED, 0, 0, NULL
        return left_over

    def finish(self, Batch batch not None):
        """Replace the batch's frames by any that were still held back."""
        cdef Decoding* d = self.filling(batch)
        release_held(d, NO_TIME)
        abandon_fragments(d)
        batch.start = d.clock.start

    @property
    def damage(self):
        """Why the current file cannot be read past `offset`, or None."""
        return self.state.damage.decode() if self.state.damage != NULL else None

    @property
    def offset(self):
        return self.state.offset

    @property
    def last_number(self):
        return self.state.number

    @property
    def start_ns(self):
        return None if self.state.clock.start == NO_TIME else self.state.clock.start

    @property
    def last_ns(self):
        return None if self.state.clock.last == NO_TIME else self.state.clock.last

    @property
    def totals(self):
        return self.state.totals
