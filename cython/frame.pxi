# What the stages share: the record of one frame, its possible fates, and the limits.

cdef extern from *:
    """
    #define LLUDP_MILLISECOND 1000000LL
    #define LLUDP_SECOND 1000000000LL
    """
    const int64_t MILLISECOND "LLUDP_MILLISECOND"
    const int64_t SECOND "LLUDP_SECOND"
    const int64_t NEVER "INT64_MAX"
    const int64_t NO_TIME "INT64_MIN"

# Every frame ends under exactly one of these. docs/tables.md describes them.
cpdef enum Fate:
    LLUDP
    OTHER_UDP
    TCP
    OTHER_IP
    NOT_IP
    FRAGMENT
    OUTSIDE_WINDOW
    DEDUPLICATED
    UNSUPPORTED_LINK
    ENCRYPTED_WIFI
    AGGREGATED_WIFI
    TRUNCATED_HEADERS
    TUNNEL_LIMIT
    CIRCUIT_LIMIT
    MALFORMED_LINK
    MALFORMED_IP
    MALFORMED_UDP
    MALFORMED_TOO_SHORT
    MALFORMED_FLAGS
    MALFORMED_ACKS
    MALFORMED_NUMBER

cdef enum:
    FATES = <int>MALFORMED_NUMBER + 1
    # Answers of the decoder's helpers that are no fate: reading goes on.
    REASSEMBLED = FATES
    NO_TUNNEL = FATES + 1

cpdef enum Direction:
    DOWN
    UP

# Bits of Packet.marks.
cdef enum:
    UNTIMED = 1         # its time is borrowed from the frame before
    CLOCK_STEPPED = 2   # the capture's clock was set between the frame before and this one
    HAS_DILATION = 4
    OPENS_CIRCUIT = 8   # on a second pass, as the plan says
    BLANKED = 16        # anonymised: its body is filler but for what blank_packet.pxi allows

# An anonymised IP packet is marked by a hop limit and a traffic class that no network gives it.
cdef enum:
    BLANK_HOPS = 183
    BLANK_CLASS = 0xBC

# Addresses are IPv6, with IPv4 mapped into ::ffff:0:0/96.
cdef struct Key:
    uint64_t source_high
    uint64_t source_low
    uint64_t target_high
    uint64_t target_low
    uint64_t ports      # source << 16 | target
    uint64_t proxied    # behind SOCKS5, the simulator: 1 << 48 | address << 16 | port

cdef struct Packet:
    int64_t time            # nanoseconds since the first frame
    const uint8_t* payload  # of UDP; valid while the batch or the round is
    uint32_t number         # as Wireshark counts, carried on across the parts of a capture
    uint32_t ip_bytes
    uint32_t sequence
    uint16_t kept           # payload bytes that can be read
    uint16_t captured       # payload bytes in the capture
    uint16_t length         # payload bytes on the wire
    uint16_t message        # index in the Protocol; 0 is unknown
    uint16_t dilation
    uint16_t interface
    uint16_t ip_id
    uint8_t verdict         # the fate that it has if its flow is a circuit
    uint8_t flags
    uint8_t acks            # appended
    uint8_t channel
    uint8_t marks
    uint8_t direction

cdef struct Frame:
    Packet packet
    Key key
    uint32_t hash           # of the key
    uint8_t fate            # OTHER_UDP for all UDP, until the router decides

cdef struct Window:
    int64_t start
    int64_t end

# lludp/limits.py gives the values and their meaning.
cdef struct Limits:
    uint64_t frame_bytes
    uint64_t block_bytes
    uint64_t interfaces
    uint64_t tunnel_depth
    uint64_t fragmented_datagrams
    uint64_t undecided_flows
    uint64_t undecided_packets
    uint64_t undecided_bytes
    uint64_t circuits
    uint64_t sequence_window
    uint64_t sequence_slots
    uint64_t tcp_pairs
    uint64_t time_bins


cdef inline Cursor payload_of(const Packet* p) noexcept nogil:
    return cursor(p.payload, p.kept)


cdef inline void set_payload(Packet* p, Cursor captured, size_t length) noexcept nogil:
    p.payload, p.length = captured.at, length
    p.kept = p.captured = captured.left


cdef inline bint is_cut(const Packet* p) noexcept nogil:
    return p.captured < p.length


cdef inline bint is_within(Window window, int64_t time) noexcept nogil:
    return window.start <= time < window.end


cdef inline uint8_t fate_within(Window window, const Packet* p, uint8_t fate) noexcept nogil:
    return fate if is_within(window, p.time) else <uint8_t>OUTSIDE_WINDOW


cdef int too_many_rows(uint64_t limit) except -1 with gil:
    raise LimitError(
        f"the time series would pass the time_bins limit of {limit:,} rows; "
        "analyse a part of the capture by time, or with an interval of whole seconds"
    )


cdef inline uint64_t mapped_ipv4(uint32_t address) noexcept nogil:
    return <uint64_t>0xFFFF << 32 | address
