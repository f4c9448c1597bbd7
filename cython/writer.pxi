# Writing packet records as pcap or pcapng, with no metadata but what is needed to read them.

cdef enum:
    SNAP_LENGTH = 262144
    NANOSECONDS = 9
    OWN_MARK = 1        # in a field of pcap's header that readers ignore and other writers leave 0

cdef struct Stamp:
    int64_t time        # nanoseconds since the first frame read
    uint64_t end        # of its record in the output

cdef struct Writing:
    Vec out
    Vec stamps
    KeyMap interfaces   # pcapng: a link type and an interface read, to 1 + the interface written
    uint32_t link_type  # pcap
    uint32_t fraction_ns
    bint pcapng
    bint started


cdef object stamp_type():
    cdef Stamp row
    return np.asarray(<Stamp[:1]>&row).dtype


ROW_TYPES["stamp"] = stamp_type()


cdef int put_run(Vec* out, uint8_t byte, size_t count) except -1 nogil:
    if count:
        vec_reserve(out, out.count + count, 1)
        memset(out.data + out.count, byte, count)
        out.count += count
    return 0


cdef int put_be(Vec* out, uint64_t value, size_t width) except -1 nogil:
    cdef size_t i
    vec_reserve(out, out.count + width, 1)
    for i in range(width):
        out.data[out.count + i] = <uint8_t>(value >> 8 * (width - 1 - i))
    out.count += width
    return 0


cdef int put_le(Vec* out, uint64_t value, size_t width) except -1 nogil:
    cdef size_t i
    vec_reserve(out, out.count + width, 1)
    for i in range(width):
        out.data[out.count + i] = <uint8_t>(value >> 8 * i)
    out.count += width
    return 0


cdef int needs_pcapng(const char* what) except -1 with gil:
    raise OptionError(
        f"the capture has {what.decode()}, which pcap cannot hold; "
        "extract it to a file whose name ends in .pcapng"
    )


cdef int start_file(Writing* w, uint32_t link_type) except -1 nogil:
    w.started, w.link_type = True, link_type
    if w.pcapng:
        put_le(&w.out, SECTION_BLOCK, 4)
        put_le(&w.out, 28, 4)
        put_le(&w.out, BYTE_ORDER_MARK, 4)
        put_le(&w.out, 1, 4)            # version 1.0
        put_run(&w.out, 0xFF, 8)        # the section's length is not given
        return put_le(&w.out, 28, 4)
    put_le(&w.out, 0xA1B23C4DU if w.fraction_ns == 1 else 0xA1B2C3D4U, 4)
    put_le(&w.out, 4 << 16 | 2, 4)      # version 2.4
    put_run(&w.out, 0, 4)
    put_le(&w.out, OWN_MARK, 4)
    put_le(&w.out, SNAP_LENGTH, 4)
    return put_le(&w.out, link_type, 4)


cdef Py_ssize_t interface_for(Writing* w, uint32_t link_type, uint16_t read) except -1 nogil:
    """Its number in the pcapng file, where it is described on first use."""
    cdef Key key = Key(0, 0, 0, 0, <uint64_t>link_type << 16 | read, 0)
    if map_get(&w.interfaces, &key) == NULL:
        map_put(&w.interfaces, &key, <void*>(w.interfaces.count + 1))
        put_le(&w.out, INTERFACE_BLOCK, 4)
        put_le(&w.out, 32, 4)
        put_le(&w.out, link_type & 0xFFFF, 4)
        put_le(&w.out, SNAP_LENGTH, 4)
        put_le(&w.out, 1 << 16 | <int>OPTION_RESOLUTION, 4)
        put_le(&w.out, NANOSECONDS, 8)  # its padding, and the end of the options
        put_le(&w.out, 32, 4)
    return <size_t>map_get(&w.interfaces, &key) - 1


cdef int write_record(Writing* w, const Record* r, int64_t time) except -1 nogil:
    if not w.started:
        start_file(w, r.link_type)
    if w.pcapng:
        write_block(w, r, interface_for(w, r.link_type, r.interface))
    elif r.link_type != w.link_type:
        needs_pcapng("frames of several link types")
    elif r.time == NO_TIME:
        needs_pcapng("frames without a time stamp")
    else:
        put_le(&w.out, r.time // SECOND, 4)
        put_le(&w.out, r.time % SECOND // w.fraction_ns, 4)
        put_le(&w.out, r.data.left, 4)
        put_le(&w.out, r.wire_bytes, 4)
        vec_append_bytes(&w.out, r.data)
    (<Stamp*>vec_extend(&w.stamps, sizeof(Stamp)))[0] = Stamp(time, w.out.count)
    return 0


cdef int write_block(Writing* w, const Record* r, size_t interface) except -1 nogil:
    cdef size_t size = 32 + padded(r.data.left)
    # A frame without a time gets a stamp that no clock could give, and so stays without one.
    cdef uint64_t ticks = <uint64_t>-1 if r.time == NO_TIME else <uint64_t>r.time
    put_le(&w.out, ENHANCED_PACKET_BLOCK, 4)
    put_le(&w.out, size, 4)
    put_le(&w.out, interface, 4)
    put_le(&w.out, ticks >> 32, 4)
    put_le(&w.out, ticks, 4)
    put_le(&w.out, r.data.left, 4)
    put_le(&w.out, r.wire_bytes, 4)
    vec_append_bytes(&w.out, r.data)
    put_run(&w.out, 0, padded(r.data.left) - r.data.left)
    return put_le(&w.out, size, 4)


def is_own_copy(bytes head not None):
    """Whether a file that starts so was written here. pcapng is told by its lack of options."""
    cdef Cursor c = cursor(<const char*>head, len(head))
    if le32(c, 0) == SECTION_BLOCK:
        return (le32(c, 4), le32(c, 32), le32(c, 40), u8(c, 48)) == (
            28, 32, SNAP_LENGTH, NANOSECONDS
        )
    return is_pcap_magic(le32(c, 0)) and (le32(c, 12), le32(c, 16)) == (OWN_MARK, SNAP_LENGTH)
