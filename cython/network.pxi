# IPv4, IPv6, tunnels and UDP. Each reader returns the frame's Fate.
#
# `length` is what the headers say was on the wire; the cursor holds what was captured of it.
# Checksums are never read: offloading leaves them wrong in most captures.

cdef enum:
    IP_HOP_BY_HOP = 0
    IP_IN_IP = 4
    IP_TCP = 6
    IP_UDP = 17
    IP_IPV6 = 41
    IP_ROUTING = 43
    IP_FRAGMENT = 44
    IP_GRE = 47
    IP_AUTHENTICATION = 51
    IP_DESTINATION = 60
    PORT_VXLAN = 4789
    PORT_GENEVE = 6081
    PORT_VXLAN_LINUX = 8472
    PORT_TZSP = 37008
    TZSP_ETHERNET = 0x01000001
    TYPE_ERSPAN = 0x88BE
    TYPE_ERSPAN_3 = 0x22EB
    DOUBLE_WITHIN_MS = 10   # a copy that comes later than this was not made by the capture
    DIGEST_BYTES = 48
    PLAIN_HEADERS = 14 + 20 + 8


cdef int read_ip(Decoding* d, Frame* f, Cursor c) except -1 nogil:
    return read_ipv6(d, f, c) if u8(c, 0) >> 4 == 6 else read_ipv4(d, f, c)


cdef inline bint is_sliced(Decoding* d, Cursor c, size_t length, uint8_t protocol) noexcept nogil:
    """Whether to believe an IP header that claims more than was captured.

    Packet brokers and cloud mirrors cut frames before the capture tool sees them, so the record
    does not tell. A UDP header that claims the same does.
    """
    d.may_be_cut |= protocol == IP_UDP and be16(c, 4) == length
    return d.may_be_cut


cdef inline void note_blanking(Frame* f, uint8_t hops, uint8_t traffic_class) noexcept nogil:
    if unlikely(hops == BLANK_HOPS and traffic_class == BLANK_CLASS):
        f.packet.marks |= BLANKED


cdef inline int read_ipv4(Decoding* d, Frame* f, Cursor c) except -1 nogil:
    if unlikely(c.left < 20):
        return too_short(d, MALFORMED_IP)
    cdef size_t header = (u8(c, 0) & 15) * 4, total = be16(c, 2)
    cdef uint16_t fragment = be16(c, 6) & 0x3FFF
    cdef uint8_t protocol = u8(c, 9)
    if unlikely(total == 0):    # segmentation offload leaves the length to the network card
        total = c.left + d.cut_bytes
    if unlikely(u8(c, 0) >> 4 != 4 or header < 20 or total < header):
        return MALFORMED_IP
    if unlikely(total > c.left) and not is_sliced(d, after(c, header), total - header, protocol):
        return MALFORMED_IP
    f.key.source_high = f.key.target_high = 0
    f.key.source_low, f.key.target_low = mapped_ipv4(be32(c, 12)), mapped_ipv4(be32(c, 16))
    f.packet.ip_bytes, f.packet.ip_id = total, be16(c, 4)
    note_blanking(f, u8(c, 8), u8(c, 1))
    c = after(first(c, total), header)
    cdef size_t length = total - header
    cdef int fate
    if unlikely(fragment):
        fate = reassemble(
            d, f, &c, &length, <uint64_t>protocol << 32 | f.packet.ip_id,
            (fragment & 0x1FFF) * 8, fragment & 0x2000,
        )
        if fate != REASSEMBLED:
            return fate
    return read_transport(d, f, c, length, protocol)


cdef int read_ipv6(Decoding* d, Frame* f, Cursor c) except -1 nogil:
    if c.left < 40:
        return too_short(d, MALFORMED_IP)
    cdef size_t length = be16(c, 4), size
    cdef uint8_t protocol = u8(c, 6)
    cdef Cursor header
    cdef int fate
    if length == 0:
        length = c.left + d.cut_bytes - 40
    if 40 + length > c.left and not is_sliced(d, after(c, 40), length, protocol):
        return MALFORMED_IP
    f.key.source_high, f.key.source_low = be64(c, 8), be64(c, 16)
    f.key.target_high, f.key.target_low = be64(c, 24), be64(c, 32)
    f.packet.ip_bytes, f.packet.ip_id = 40 + length, 0
    note_blanking(f, u8(c, 7), be16(c, 0) >> 4)
    c = first(after(c, 40), length)
    while protocol in (IP_HOP_BY_HOP, IP_ROUTING, IP_DESTINATION, IP_FRAGMENT):
        header = c
        size = 8 if protocol == IP_FRAGMENT else 8 + 8 * u8(header, 1)
        if size > c.left:
            return too_short(d, MALFORMED_IP)
        c, length = after(c, size), length - size
        if protocol == IP_FRAGMENT and be16(header, 2) & 0xFFF9:
            if not go_deeper(d):
                return TUNNEL_LIMIT
            fate = reassemble(
                d, f, &c, &length, be32(header, 4), be16(header, 2) & 0xFFF8, u8(header, 3) & 1
            )
            if fate != REASSEMBLED:
                return fate
        protocol = u8(header, 0)
    return read_transport(d, f, c, length, protocol)


cdef inline int read_transport(
    Decoding* d, Frame* f, Cursor c, size_t length, uint8_t protocol
) except -1 nogil:
    if likely(protocol == IP_UDP):
        return read_udp(d, f, c, length)
    if protocol == IP_TCP:
        # For segments.pxi: the segment from its header on, and its length on the wire.
        f.packet.payload, f.packet.kept, f.packet.sequence = c.at, min(c.left, 0xFFFFU), length
        return DEDUPLICATED if d.recent != NULL and is_double(d, f, c, length) else TCP
    return read_ip_tunnel(d, f, c, length, protocol)


cdef uint8_t TUNNEL_PORTS[65536]
for _port in (PORT_VXLAN, PORT_VXLAN_LINUX, PORT_GENEVE, PORT_TZSP):
    TUNNEL_PORTS[<size_t>_port] = True


cdef inline bint may_be_tunnel(uint16_t port, uint32_t first_word) noexcept nogil:
    return TUNNEL_PORTS[port] or first_word == TZSP_ETHERNET


cdef inline bint read_plain_udp(const Decoding* d, Frame* f, Cursor c) noexcept nogil:
    """A short cut for nearly every frame: a whole, bare UDP datagram in IPv4 in Ethernet.

    After one check of the length, the compiler drops those of the cursor. A frame with anything
    unusual about it is left to the general readers, which give the same result for these.
    """
    if c.left < PLAIN_HEADERS + 4 or d.recent != NULL:
        return False
    cdef size_t total = be16(c, 16)
    if not (
        be16(c, 12) == TYPE_IPV4 and u8(c, 14) == 0x45 and be32(c, 20) & 0x3FFF00FF == IP_UDP
        and 32 <= total <= c.left - 14 and be16(c, 38) == total - 20 and u8(c, 22) != BLANK_HOPS
        and not may_be_tunnel(be16(c, 36), be32(c, 42)) and not is_wifi_data(c)
    ):
        return False
    f.key = Key(0, mapped_ipv4(be32(c, 26)), 0, mapped_ipv4(be32(c, 30)), be32(c, 34), 0)
    f.packet.ip_bytes, f.packet.ip_id = total, be16(c, 18)
    set_payload(&f.packet, first(after(c, PLAIN_HEADERS), total - 28), total - 28)
    return True


cdef inline int read_udp(Decoding* d, Frame* f, Cursor c, size_t length) except -1 nogil:
    if unlikely(c.left < 8):
        return MALFORMED_UDP if length < 8 else TRUNCATED_HEADERS
    cdef size_t total = be16(c, 4)
    cdef uint16_t port = be16(c, 2)
    cdef int fate
    if unlikely(total < 8 or total > length):
        return MALFORMED_UDP
    cdef Cursor payload = after(first(c, total), 8)
    if unlikely(may_be_tunnel(port, be32(payload, 0))):
        fate = read_udp_tunnel(d, f, payload, port)
        if fate != NO_TUNNEL:
            return fate
    if unlikely(d.recent != NULL) and is_double(d, f, c, length):
        return DEDUPLICATED
    f.key.ports = be32(c, 0)
    set_payload(&f.packet, payload, total - 8)
    return OTHER_UDP


cdef bint is_double(Decoding* d, const Frame* f, Cursor c, uint64_t shape) noexcept nogil:
    """Whether the same IP packet was seen a moment ago, on any interface and at any hop.

    `shape` is its length, mixed with whatever else tells it from its neighbours.
    """
    cdef uint64_t digest = mix(mix(mix(key_hash(&f.key), shape), f.packet.ip_id), be32(c, 0))
    cdef size_t offset
    digest = mix(digest, be16(c, 4))
    for offset in range(8, min(c.left, <size_t>DIGEST_BYTES), 2):
        # Checksums (UDP's at 6, TCP's at 16) may be filled in between two interfaces.
        if offset != 16:
            digest = mix(digest, u8(c, offset) << 8 | u8(c, offset + 1))
    cdef Recent* pair = d.recent + (digest % (RECENT_FRAMES // 2)) * 2
    for offset in range(2):
        if pair[offset].digest == digest:
            if distance(pair[offset].time, f.packet.time) <= DOUBLE_WITHIN_MS * MILLISECOND:
                return True
    pair[1] = pair[0]
    pair[0] = Recent(digest, f.packet.time)
    return False


cdef int read_ip_tunnel(
    Decoding* d, Frame* f, Cursor c, size_t length, uint8_t protocol
) except -1 nogil:
    cdef size_t size
    if protocol not in (IP_IN_IP, IP_IPV6, IP_GRE, IP_AUTHENTICATION):
        return OTHER_IP     # ICMP among them: the UDP that it quotes is not traffic
    if not go_deeper(d):
        return TUNNEL_LIMIT
    if protocol == IP_GRE:
        return read_gre(d, f, c)
    if protocol == IP_AUTHENTICATION:
        size = 8 + 4 * u8(c, 1)
        if size > c.left:
            return too_short(d, MALFORMED_IP)
        return read_transport(d, f, after(c, size), length - size, u8(c, 0))
    return read_ip(d, f, c)


cdef int read_gre(Decoding* d, Frame* f, Cursor c) except -1 nogil:
    cdef uint16_t flags = be16(c, 0), kind = be16(c, 2)
    cdef bint numbered = flags & 0x1000 != 0
    cdef size_t header = 4 + 4 * (
        (flags & 0xC000 != 0) + (flags & 0x2000 != 0) + numbered + (flags & 0x87 == 0x81)
    )
    if header > c.left:
        return too_short(d, MALFORMED_IP)
    c = after(c, header)
    if kind == TYPE_ERSPAN:
        header = 8 if numbered else 0   # type II; type I has no header
    elif kind == TYPE_ERSPAN_3:
        header = 20 if u8(c, 11) & 1 else 12
    else:
        return read_typed(d, f, c, kind) if c.left else OTHER_IP
    d.may_be_cut = True     # a mirror session may keep only the start of each frame
    return read_ethernet(d, f, after(c, header))


cdef int read_udp_tunnel(Decoding* d, Frame* f, Cursor c, uint16_t port) except -1 nogil:
    """A viewer may be given a tunnel's port by chance, so the header must be right too."""
    cdef uint32_t link_type = LINK_ETHERNET
    cdef uint16_t kind = be16(c, 2)
    if c.left < 8:
        return NO_TUNNEL
    if port == PORT_TZSP or be32(c, 0) == TZSP_ETHERNET:
        if be16(c, 0) not in (0x0100, 0x0101) or kind not in (1, 18):
            return NO_TUNNEL
        link_type = LINK_ETHERNET if kind == 1 else LINK_WIFI
        c = after(c, 4)
        while c.left and u8(c, 0) != 1:     # tags, up to the end tag; 0 is padding
            c = after(c, 2 + u8(c, 1) if u8(c, 0) else 1)
        c = after(c, 1)
        # Routers stream to any port. There four bytes prove too little without UDP behind them.
        if port != PORT_TZSP and not (be16(c, 12) == TYPE_IPV4 and u8(c, 23) == IP_UDP):
            return NO_TUNNEL
        d.may_be_cut = True
    elif port == PORT_GENEVE:
        if u8(c, 0) >> 6 or u8(c, 7) or kind not in (TYPE_BRIDGED, TYPE_IPV4, TYPE_IPV6):
            return NO_TUNNEL
        link_type = LINK_ETHERNET if kind == TYPE_BRIDGED else LINK_RAW
        c = after(c, 8 + 4 * u8(c, 0))
    else:
        if u8(c, 0) & 0x7F != 0x08:
            return NO_TUNNEL
        c = after(c, 8)
    return read_link(d, f, c, link_type) if go_deeper(d) else TUNNEL_LIMIT
