# A round: the packets of a stretch of the capture, to be followed flow by flow.
#
# Taken in order of arrival, each packet of a busy capture finds its circuit's state gone from
# the processor's cache. Taken by flow, that state is fetched once a round. A round copies what
# it needs of each packet, and ends by what it holds, so no result depends on chunks or threads.

cdef enum:
    ROUND_BYTES = 8 << 20
    FETCH_AHEAD = 16    # packets
    AGENT_BYTES = HEADER_BYTES + 2 * (LONGEST_NUMBER + 16)  # enough for an id, however coded

cdef struct Ticket:
    uint32_t flow
    uint32_t place      # of the Packet in the log; its appended acks follow, then its payload

cdef struct Group:
    uint32_t flow
    uint32_t start      # among the ordered tickets
    uint32_t end

cdef struct Queue:
    Vec log
    Vec tickets
    Vec ordered         # the tickets by flow, and then FETCH_AHEAD blank ones
    Vec groups
    Vec new_flows       # of Key
    Window window
    int64_t last_time
    uint32_t steady_since


cdef inline size_t bytes_needed(const Tables* tables, const Packet* p) noexcept nogil:
    cdef const MessageInfo* info = &tables.messages[p.message]
    if info.hook:
        return p.kept
    if info.traits & NAMES_AGENT:
        return min(<size_t>p.kept, AGENT_BYTES + 2 * extra_bytes(p))
    return 0


cdef inline Packet* queue_packet(
    Queue* q, const Tables* tables, const Packet* p, uint32_t flow
) except NULL nogil:
    cdef size_t kept = bytes_needed(tables, p), acks = 4 * p.acks
    cdef size_t size = sizeof(Packet) + ((acks + kept + 7) & ~<size_t>7)
    (<Ticket*>vec_extend(&q.tickets, sizeof(Ticket)))[0] = Ticket(flow, q.log.count)
    if unlikely(q.log.count + size > q.log.capacity):
        vec_reserve(&q.log, q.log.count + size, 1)
    cdef Packet* copy = <Packet*>(q.log.data + q.log.count)
    q.log.count += size
    copy[0] = p[0]
    copy.kept = kept
    if acks + kept:
        copy_out(after(payload_of(p), p.length - trailer_bytes(p)), copy + 1, acks)
        copy_out(payload_of(p), <char*>(copy + 1) + acks, kept)
    return copy


cdef inline Packet* queued_packet(const Queue* q, const Ticket* ticket) noexcept nogil:
    cdef Packet* p = <Packet*>(q.log.data + ticket.place)
    p.payload = <uint8_t*>(p + 1) + 4 * p.acks
    return p


cdef inline Cursor appended_acks(const Packet* queued) noexcept nogil:
    return cursor(queued + 1, 4 * queued.acks)


cdef int order_by_flow(Queue* q, uint32_t* counts) except -1 nogil:
    """A counting sort. `counts` has a zero for every flow, and is left so."""
    cdef const Ticket* tickets = <Ticket*>q.tickets.data
    cdef Group* group
    cdef uint32_t i, start = 0
    vec_reserve(&q.ordered, q.tickets.count + FETCH_AHEAD, sizeof(Ticket))
    memset(<Ticket*>q.ordered.data + q.tickets.count, 0, FETCH_AHEAD * sizeof(Ticket))
    q.ordered.count, q.groups.count = q.tickets.count, 0
    for i in range(q.tickets.count):
        if unlikely(counts[tickets[i].flow] == 0):
            (<Group*>vec_push(&q.groups, sizeof(Group))).flow = tickets[i].flow
        counts[tickets[i].flow] += 1
    for i in range(q.groups.count):
        group = <Group*>q.groups.data + i
        group.start, group.end = start, start + counts[group.flow]
        counts[group.flow], start = start, group.end
    for i in range(q.tickets.count):
        (<Ticket*>q.ordered.data)[counts[tickets[i].flow]] = tickets[i]
        counts[tickets[i].flow] += 1
    for i in range(q.groups.count):
        counts[(<Group*>q.groups.data)[i].flow] = 0
    return 0


cdef void free_queue(Queue* q) noexcept nogil:
    vec_free(&q.log)
    vec_free(&q.tickets)
    vec_free(&q.ordered)
    vec_free(&q.groups)
    vec_free(&q.new_flows)


cdef class Round:
    """What a Router hands to a Tracker. It does not point into any batch."""

    cdef Queue queue
    cdef Protocol protocol

    def __dealloc__(self):
        free_queue(&self.queue)

    def frames(self):
        """In the order of their routing, where detection puts the packets that it held back."""
        result = np.empty(self.queue.tickets.count, np.uint32)
        cdef uint32_t[::1] frames = result
        cdef size_t i
        for i in range(self.queue.tickets.count):
            frames[i] = queued_packet(&self.queue, <Ticket*>self.queue.tickets.data + i).number
        return result
