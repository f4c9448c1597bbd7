# A circuit's life: opening it, telling a restart on the same endpoints, and taking in a packet.

cdef enum:
    FIRST_NUMBERS = 8       # a counter that shows one of these has just started
    SETTLING_S = 2          # until then, a first number may be a late or doubled packet
    OPENING_RESENDS_S = 30  # until then, UseCircuitCode may still be resent
    TRAILING_S = 5          # until then, the circuit before may still have packets on the way
    IDLE_S = 30
    SWEEP_S = 10


cdef Stream* open_circuit(Run* t, Flow* flow, const Packet* p) except? NULL nogil:
    """Start a circuit with `p` as its first packet. Returns p's stream, or NULL at the limit."""
    if t.circuits.count >= t.limits.circuits:
        return NULL
    cdef Circuit* c = <Circuit*>pool_take(&t.pool, sizeof(Circuit))
    cdef Stream* s
    cdef int each
    c.id = t.circuits.count
    (<Circuit**>vec_push(&t.circuits, sizeof(Circuit*)))[0] = c
    c.row.key = flow.key
    c.row.first_time = c.row.last_time = p.time
    c.row.first_frame, c.row.first_direction = p.number, p.direction
    c.row.forgotten_before = t.forgotten_circuits
    c.dilation.second = -1
    c.viewer.average_ping = FIRST_AVERAGE_PING_MS * MILLISECOND
    for each in range(2):
        s = &c.streams[each]
        s.circuit, s.reverse, s.direction = c, &c.streams[1 - each], each
        s.id = 2 * c.id + each
        s.quickest = s.totals.ack_delay_min = NEVER
        s.totals.last_time = -1
        s.previous = &flow.circuit.streams[each] if flow.circuit != NULL else NULL
    flow.circuit = c
    return &c.streams[p.direction]


cdef bint restarts(Run* t, const Stream* s, const Packet* p) noexcept nogil:
    """Whether a packet with one of the first numbers shows that the counters began again."""
    cdef const CircuitRow* c = &s.circuit.row
    cdef const MessageInfo* info = &t.tables.messages[p.message]
    cdef bint opens = info.hook == OPEN_CIRCUIT and s.direction == UP
    cdef int64_t step = step_from(s.high, p.sequence), age = p.time - c.first_time
    cdef const Slot* slot
    if p.verdict != LLUDP or s.high == 0 or is_unnumbered(p, info.traits):
        return False
    if 0 < step <= LONGEST_BURST and not (opens and step > NEAR):
        return False        # the counter goes on, or wraps
    if p.flags & RESENT:
        return opens and (c.closed or age > OPENING_RESENDS_S * SECOND)
    if s.slots != NULL and s.low <= s.high + step <= s.high:
        slot = slot_at(s, s.high + step)
        if not (opens and c.closed and p.time - slot.time > DOUBLE_WITHIN_MS * MILLISECOND):
            if p.time - slot.time < SETTLING_S * SECOND and (step > -NEAR or not opens):
                return False
    return opens or distance(step, 0) > FIRST_NUMBERS or c.closed


cdef Stream* stream_or_previous(Stream* s, const Packet* p) noexcept nogil:
    """Just after a restart, a packet belongs to the circuit whose counter it continues."""
    cdef Stream* old = s.previous
    if p.time - s.circuit.row.first_time > TRAILING_S * SECOND:
        s.previous = NULL
        return s
    cdef int64_t from_old = distance(step_from(old.high, p.sequence), 0)
    cdef int64_t from_new = distance(step_from(s.high, p.sequence), 0)
    if old.high and from_new > FIRST_NUMBERS and from_old < min(from_new, LONGEST_BURST):
        return old
    return s


cdef inline int take_datagram(Run* t, Flow* flow, const Packet* p) except -1 nogil:
    cdef bint opens = flow.circuit == NULL or p.marks & OPENS_CIRCUIT
    cdef Stream* s = NULL if opens else &flow.circuit.streams[p.direction]
    if unlikely(opens or p.sequence <= FIRST_NUMBERS and not t.planned and restarts(t, s, p)):
        s = open_circuit(t, flow, p)
        if s == NULL:
            t.fates[fate_within(t.window, p, CIRCUIT_LIMIT)] += 1
            return 0
    elif unlikely(s.previous != NULL):
        s = stream_or_previous(s, p)
    if unlikely(is_idle(s.circuit, p.time)):
        rest_circuit(t, s.circuit)      # as a sweep may have done already
    t.fates[fate_within(t.window, p, p.verdict)] += 1
    if unlikely(p.verdict != LLUDP):
        return take_malformed(t, s, p)
    return take_packet(t, s, p)


cdef int take_malformed(Run* t, Stream* s, const Packet* p) except -1 nogil:
    """It is no packet of the circuit, but if it has the next number, that number did arrive."""
    cdef Packet plain = p[0]
    s.totals.malformed += in_window(t, p.time)
    if p.captured >= 5 and s.high and 0 < step_from(s.high, p.sequence) <= FIRST_NUMBERS:
        plain.flags = p.flags & RESENT
        follow_sequence(t, s, &plain, 0)
        lose_sight(s.reverse, p)
    return 0


cdef inline int take_packet(Run* t, Stream* s, const Packet* p) except -1 nogil:
    cdef Circuit* c = s.circuit
    cdef MessageInfo info = t.tables.messages[p.message]
    cdef bint counted = in_window(t, p.time)
    cdef int order = OUTSIDE
    if unlikely(p.time < c.row.last_time - DOUBLE_WITHIN_MS * MILLISECOND):
        c.steady_since = p.number
    c.steady_since = max(c.steady_since, t.steady_since)
    c.row.last_time = max(c.row.last_time, p.time)
    c.row.traits |= info.traits
    s.totals.last_time, s.totals.last_frame = p.time, p.number
    if unlikely(info.hook == OPEN_CIRCUIT) and p.sequence <= FIRST_NUMBERS:
        c.row.opened = True     # perhaps by a resend, which later packets have overtaken
    if likely(p.captured >= HEADER_BYTES - 1):
        order = follow_sequence(t, s, p, info.traits)
    if likely(counted and not t.listing):
        count_packet(t, s, p, info.traits)
    elif counted:
        list_packet(t, s, p, order)
    if s.direction == DOWN:
        viewer_receives(t, &c.viewer, p)
    if unlikely(order == DUPLICATE):
        return 0
    if p.flags & HAS_ACKS or info.hook == PACKET_ACK:
        take_acks(t, s, p, info.hook == PACKET_ACK, order)
    elif unlikely(p.message == 0 and is_cut(p)):
        lose_sight(s.reverse, p)    # it may be a PacketAck
        s.reverse.totals.cut_ack_packets += counted
    if p.marks & HAS_DILATION and counted:
        take_dilation(t, c, p)
    if unlikely(not c.row.has_agent and info.traits & NAMES_AGENT):
        if info.sender == (VIEWER if s.direction == UP else SIM):
            take_agent(c, body_of(p, t.scratch, UUID_BYTES))
    if info.hook > PACKET_ACK and (info.hook != THROTTLE or is_news(s, p)):
        read_body(t, s, p, info.hook)
    if unlikely(info.traits & MILESTONE):
        c.row.closed |= info.traits & CLOSES != 0
        (<MilestoneRow*>new_row(t, MILESTONES, s.id))[0] = MilestoneRow(
            p.time, p.number, p.message, p.flags & RESENT != 0, not is_news(s, p)
        )
    return 0


cdef bint is_news(const Stream* s, const Packet* p) noexcept nogil:
    """False for a resend of a packet of which a copy has been seen."""
    cdef int64_t number = s.high + step_from(s.high, p.sequence)
    if not p.flags & RESENT or s.high == 0 or number > s.high:
        return True
    return s.slots != NULL and number >= s.low and slot_at(s, number).copies == 1


cdef int list_packet(Run* t, const Stream* s, const Packet* p, int order) except -1 nogil:
    (<PacketRow*>vec_push(&t.packets, sizeof(PacketRow)))[0] = PacketRow(
        p.time, p.number, s.circuit.row.first_frame, p.sequence, p.ip_bytes, p.length,
        p.message, s.direction, p.channel, p.flags, p.acks, order, is_cut(p),
    )
    return 0


cdef inline bint is_idle(const Circuit* c, int64_t now) noexcept nogil:
    return now - c.row.last_time > IDLE_S * SECOND


cdef int rest_circuit(Run* t, Circuit* c) except -1 nogil:
    rest_stream(t, &c.streams[0])
    rest_stream(t, &c.streams[1])
    return 0


cdef int rest_idle_circuits(Run* t, int64_t now) except -1 nogil:
    """Rings are most of a circuit's memory, so only circuits that are talking have them."""
    cdef uint32_t i, kept = 0
    cdef Circuit* c
    for i in range(t.awake.count):
        c = circuit_at(&t.awake, i)
        if is_idle(c, now):
            rest_circuit(t, c)
            c.awake = False
        else:
            (<Circuit**>t.awake.data)[kept] = c
            kept += 1
    t.awake.count = kept
    t.next_sweep = now + SWEEP_S * SECOND
    return 0


cdef int finish_circuit(Run* t, Circuit* c) except -1 nogil:
    cdef int direction
    for direction in range(2):
        excuse_last_gaps(&c.streams[direction], t.last_time)
        log_open_pings(t, &c.streams[direction])
    rest_circuit(t, c)
    close_dilation(t, c)
    c.row.viewer_received, c.row.viewer_lost = c.viewer.received, c.viewer.lost
    return 0


cdef void free_circuit(Circuit* c) noexcept nogil:
    cdef int direction
    for direction in range(2):
        free(c.streams[direction].slots)
        vec_free(&c.streams[direction].blind_spots)
    vec_free(&c.viewer.suspects)
    vec_free(&c.region)
    vec_free(&c.name)
