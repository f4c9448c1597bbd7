# The anonymous form of a frame. It is built anew from what the decoder found, so a byte that
# nobody understood cannot get through. Padding makes up for headers that are left out.

cdef enum:
    TYPE_EXPERIMENT = 0x88B5    # the EtherType and the IP protocol set aside for experiments
    IP_EXPERIMENT = 253
    ARP_ETHERNET = 1
    LONGEST_IP = 0xFFFF
    LONGEST_OPTIONS = 40

cdef struct Blanking:
    const Tables* tables
    StandIns stand_ins
    Vec frame
    Vec spare
    uint8_t scratch[MAX_EXPANDED]


cdef uint32_t blank_link_type(uint32_t link_type) noexcept nogil:
    """One whose header is no longer. Linux's own tell doubles by interface, and are kept."""
    if link_type in (LINK_COOKED, LINK_COOKED_2):
        return link_type
    if link_type in (LINK_ETHERNET, LINK_WIFI, LINK_RADIOTAP, LINK_PKTAP, LINK_PKTAP_APPLE):
        return LINK_ETHERNET
    return LINK_RAW


cdef int put_link_header(Vec* out, const Record* r, uint16_t kind) except -1 nogil:
    if r.link_type == LINK_COOKED:
        put_be(out, be16(r.data, 0) & 7, 2)     # incoming or outgoing
        put_be(out, ARP_ETHERNET, 2)
        put_run(out, 0, 10)
        put_be(out, kind, 2)
    elif r.link_type == LINK_COOKED_2:
        put_be(out, <uint32_t>kind << 16, 4)
        put_be(out, be32(r.data, 4), 4)         # the interface's number
        put_be(out, ARP_ETHERNET, 2)
        put_be(out, u8(r.data, 10) & 7, 1)
        put_run(out, 0, 9)
    elif blank_link_type(r.link_type) == LINK_ETHERNET:
        put_run(out, 0, 12)
        put_be(out, kind, 2)
    return 0


cdef uint64_t word_sum(Cursor c) noexcept nogil:
    cdef uint64_t sum = u8(c, c.left - 1) << 8 if c.left % 2 else 0
    cdef size_t i
    for i in range(c.left // 2):
        sum += be16(c, 2 * i)
    return sum


cdef void set_checksum(Vec* out, size_t start, size_t place, uint64_t sum) noexcept nogil:
    """Over `sum` and all from `start` on, if the snap length has left room for it."""
    sum += word_sum(after(vec_bytes(out), start))
    while sum >> 16:
        sum = (sum & 0xFFFF) + (sum >> 16)
    if sum != 0xFFFF or place != 6:     # in UDP, zero would mean that there is none
        sum ^= 0xFFFF
    if start + place + 2 <= out.count:
        out.data[start + place], out.data[start + place + 1] = <uint8_t>(sum >> 8), <uint8_t>sum


cdef int put_ip_header(
    Vec* out, Cursor addresses, size_t options, size_t total, uint16_t ip_id, uint8_t protocol
) except -1 nogil:
    """A length of 0 stands for one too large, as it does with segmentation offload."""
    cdef size_t start = out.count
    if addresses.left == 32:
        put_be(out, 6 << 28 | BLANK_CLASS << 20, 4)
        put_be(out, total - 40 if total - 40 <= LONGEST_IP else 0, 2)
        put_be(out, protocol << 8 | BLANK_HOPS, 2)
        return vec_append_bytes(out, addresses)
    put_be(out, (0x45 + options // 4) << 8 | <int>BLANK_CLASS, 2)
    put_be(out, total if total <= LONGEST_IP else 0, 2)
    put_be(out, <uint32_t>ip_id << 16, 4)
    put_be(out, <uint32_t>(BLANK_HOPS << 8 | protocol) << 16, 4)
    vec_append_bytes(out, addresses)
    put_run(out, 0, options)
    set_checksum(out, start, 10, 0)
    return 0


cdef int put_address(Vec* out, StandIns* s, uint64_t high, uint64_t low) except -1 nogil:
    """All 16 bytes, of which an IPv4 address is the last four."""
    cdef size_t width = 4 if is_ipv4(high, low) else 16
    put_be(out, high, 8)
    put_be(out, low, 8)
    cdef char* address = out.data + out.count - width
    return stand_in(s, cursor(address, width), False, address)


cdef inline bint is_ipv4(uint64_t high, uint64_t low) noexcept nogil:
    return high == 0 and low >> 32 == 0xFFFF


cdef int put_blank_tcp(Vec* out, Cursor segment) except -1 nogil:
    """Ports, sequence numbers, flags and window stay. Options can tell one machine from another."""
    cdef size_t start = out.count
    cdef size_t header = max(<size_t>4 * (u8(segment, 12) >> 4), <size_t>TCP_HEADER_BYTES)
    vec_append_bytes(out, first(segment, 16))
    put_run(out, 0, start + min(header, segment.left) - out.count)
    return put_run(out, FILLER, after(segment, header).left)


cdef int put_blank_udp(Blanking* b, const Frame* f, Carried carried) except -1 nogil:
    cdef Vec* out = &b.frame
    cdef const Packet* p = &f.packet
    put_be(out, f.key.ports, 4)
    put_be(out, <uint32_t>(p.length + 8) << 16, 4)
    if carried.packet == NULL:
        return put_run(out, FILLER, p.captured)
    if carried.packet != p:
        vec_append_bytes(out, first(payload_of(p), SOCKS_PREFIX))
        stand_in(&b.stand_ins, cursor(p.payload + 4, 4), False, out.data + out.count - 6)
    if carried.packet.verdict != LLUDP:
        return put_blank_malformed(out, carried.packet)
    return put_blank_packet(out, carried, b.tables, &b.stand_ins, &b.spare, b.scratch)


cdef Py_ssize_t put_blank_ip(
    Blanking* b, const Frame* f, const Record* r, Carried carried
) except -1 nogil:
    """TCP or UDP. Returns the bytes that a snap length keeps out of the frame."""
    cdef Vec* out = &b.frame
    cdef const Packet* p = &f.packet
    cdef const Key* k = &f.key
    cdef bint short = is_ipv4(k.source_high, k.source_low) and is_ipv4(k.target_high, k.target_low)
    cdef size_t width = 4 if short else 16, header = 20 if short else 40
    cdef size_t length = p.sequence if f.fate == TCP else p.length + 8
    cdef size_t total = max(<size_t>p.ip_bytes, header + length)
    cdef size_t slack = total - header - length     # IP options, or the headers of fragments
    cdef size_t options = slack if short and slack <= LONGEST_OPTIONS and slack % 4 == 0 else 0
    cdef uint8_t protocol = IP_TCP if f.fate == TCP else IP_UDP
    cdef uint8_t addresses[32]

    b.spare.count = 0
    put_address(&b.spare, &b.stand_ins, k.source_high, k.source_low)
    put_address(&b.spare, &b.stand_ins, k.target_high, k.target_low)
    memcpy(addresses, b.spare.data + 16 - width, width)
    memcpy(addresses + width, b.spare.data + 32 - width, width)
    put_link_header(out, r, TYPE_IPV4 if short else TYPE_IPV6)
    put_ip_header(out, cursor(addresses, 2 * width), options, total, p.ip_id, protocol)

    cdef size_t start = out.count
    slack -= options
    cdef uint64_t sum = word_sum(cursor(addresses, 2 * width)) + protocol + length
    if f.fate == TCP:
        put_blank_tcp(out, payload_of(p))
        if not r.cut:   # the decoder keeps 64 KiB of an offloaded segment
            put_run(out, FILLER, start + length - out.count)
        set_checksum(out, start, 16, sum + slack)   # TCP has no length of its own
    else:
        put_blank_udp(b, f, carried)
        set_checksum(out, start, 6, sum)
    if out.count - start < length:
        return length + slack - (out.count - start)
    return put_run(out, 0, slack)


cdef int put_placeholder(Vec* out, const Frame* f, const Record* r) except -1 nogil:
    """For ARP, ICMP and all else, so that frames keep their numbers and the capture its start."""
    cdef bint as_ip = f.fate == OTHER_IP or blank_link_type(r.link_type) == LINK_RAW
    cdef uint64_t nobody = 0
    put_link_header(out, r, TYPE_IPV4 if as_ip else TYPE_EXPERIMENT)
    if as_ip and r.wire_bytes >= out.count + 20:
        put_ip_header(out, cursor(&nobody, 8), 0, r.wire_bytes - out.count, 0, IP_EXPERIMENT)
    out.count = min(<size_t>out.count, r.data.left)
    return put_run(out, 0, r.data.left - out.count)


cdef int blank_record(Blanking* b, const Frame* f, Record* r, Carried carried) except -1 nogil:
    """Turn `r` into its anonymous form, whose bytes last until the next call."""
    cdef Vec* out = &b.frame
    cdef size_t missing
    out.count = 0
    if f.fate == OTHER_UDP or f.fate == TCP:
        missing = put_blank_ip(b, f, r, carried)
        r.wire_bytes = max(<size_t>r.wire_bytes, out.count + missing)
        if missing == 0 and r.wire_bytes <= SNAP_LENGTH:
            put_run(out, 0, r.wire_bytes - out.count)
    else:
        put_placeholder(out, f, r)
    r.data, r.link_type = first(vec_bytes(out), SNAP_LENGTH), blank_link_type(r.link_type)
    return 0
