# Copying the recent part of a run, which keeps the memory of a live capture flat.
#
# A circuit that has been heard from since the start of the history is copied with all of its
# totals, but only with the rows of that history. The others leave their count and their bytes.

cdef enum:
    LASTING_ROWS = 16   # a circuit's first and last milestones and throttles stay, however old


cdef int copy_run(const Run* old, Run* new, int64_t since) except -1:
    cdef size_t i
    new.window, new.last_time, new.next_sweep = old.window, old.last_time, old.next_sweep
    new.steady_since, new.early_settled = old.steady_since, old.early_settled
    new.history_start, new.forgotten_bytes, new.listing = since, old.forgotten_bytes, old.listing
    memcpy(new.fates, old.fates, sizeof(old.fates))

    # Each old circuit's and tally's new id, or -1.
    cdef int32_t[::1] circuits = np.full(old.circuits.count + 1, -1, np.int32)
    cdef int32_t[::1] tallies = np.full(old.tallies.count + 1, -1, np.int32)
    gone = []
    for i in range(old.circuits.count):
        if circuit_at(&old.circuits, i).row.last_time >= since:
            circuits[i] = copy_circuit(new, circuit_at(&old.circuits, i), &circuits[0]).id
        else:
            gone.append(circuit_at(&old.circuits, i).row.first_frame)
    gone.sort()
    new.forgotten_circuits = old.forgotten_circuits + len(gone)
    for i in range(new.circuits.count):
        circuit_at(&new.circuits, i).row.forgotten_before += bisect(
            gone, circuit_at(&new.circuits, i).row.first_frame
        )
    for i in range(old.flows.count):
        (<Flow*>vec_push(&new.flows, sizeof(Flow)))[0] = Flow(
            (<Flow*>old.flows.data)[i].key,
            copy_of(new, (<Flow*>old.flows.data)[i].circuit, &circuits[0]),
        )
    for i in range(old.tallies.count):
        tallies[i] = copy_tally(new, tally_at(old, i), &circuits[0])
    for i in range(<size_t>SERIES):
        copy_log(old, new, <Series>i, tallies if i < <size_t>LOSS else circuits)
    return 0


cdef inline Circuit* copy_of(Run* new, const Circuit* old, const int32_t* ids) noexcept:
    return circuit_at(&new.circuits, ids[old.id]) if old != NULL and ids[old.id] >= 0 else NULL


cdef Circuit* copy_circuit(Run* new, const Circuit* old, const int32_t* ids) except NULL:
    cdef Circuit* c = <Circuit*>pool_take(&new.pool, sizeof(Circuit))
    cdef Circuit* previous
    cdef Stream* s
    cdef const Stream* was
    cdef int each
    c[0] = old[0]
    c.id, c.awake = new.circuits.count, False
    # It must own nothing of the old one's before anything can fail.
    c.region = c.name = c.viewer.suspects = Vec(NULL, 0, 0)
    for each in range(2):
        c.streams[each].slots, c.streams[each].blind_spots = NULL, Vec(NULL, 0, 0)
    (<Circuit**>vec_push(&new.circuits, sizeof(Circuit*)))[0] = c
    vec_copy(&c.region, &old.region, 1)
    vec_copy(&c.name, &old.name, 1)
    vec_copy(&c.viewer.suspects, &old.viewer.suspects, sizeof(Suspect))
    for each in range(2):
        s = &c.streams[each]
        was = &old.streams[each]
        s.circuit, s.reverse, s.id = c, &c.streams[1 - each], 2 * c.id + each
        previous = copy_of(new, was.previous.circuit, ids) if was.previous != NULL else NULL
        s.previous = &previous.streams[each] if previous != NULL else NULL
        s.total = s.content = NULL
        memset(s.channels, 0, sizeof(s.channels))
        memset(s.messages, 0, sizeof(s.messages))
        memset(s.open_bursts, 0, sizeof(s.open_bursts))
        vec_copy(&s.blind_spots, &was.blind_spots, sizeof(BlindSpot))
        if was.slots != NULL:
            s.slots = <Slot*>allocate((<size_t>s.mask + 1) * sizeof(Slot))
            memcpy(s.slots, was.slots, (<size_t>s.mask + 1) * sizeof(Slot))
            new.slots += s.mask + 1
            wake(new, c)
    return c


cdef int32_t copy_tally(Run* new, const Tally* old, const int32_t* circuits) except -2:
    if circuits[old.row.stream // 2] < 0:
        new.forgotten_bytes += old.row.bytes if old.row.scope == PER_MESSAGE else 0
        return -1
    cdef Circuit* c = circuit_at(&new.circuits, circuits[old.row.stream // 2])
    cdef Stream* s = &c.streams[old.row.stream % 2]
    cdef Tally* tally = <Tally*>pool_take(&new.pool, sizeof(Tally))
    cdef Tally** place = &s.total if old.row.scope == PER_DIRECTION else &s.content
    tally[0] = old[0]
    tally.id, tally.row.stream, tally.open_bin = new.tallies.count, s.id, 0
    (<Tally**>vec_push(&new.tallies, sizeof(Tally*)))[0] = tally
    if old.wraps != NULL:
        tally.wraps = <uint32_t*>memcpy(pool_take(&new.pool, WRAPS_BYTES), old.wraps, WRAPS_BYTES)
    if old.row.scope == PER_CHANNEL:
        place = &s.channels[old.row.subject]
    elif old.row.scope == PER_MESSAGE:
        place = &s.messages[old.row.subject % MESSAGE_BUCKETS]
    tally.next, place[0] = place[0], tally
    return tally.id


cdef inline int64_t row_end(const Run* t, Series series, const void* row) noexcept:
    """Every row starts with its time, or with the number of its bin."""
    if series == BINS:
        return ((<const BinRow*>row).bin + 1) * t.interval
    if series in (SECONDS, VOLUMES, LOSS, DILATIONS):
        return ((<const int32_t*>row)[0] + 1LL) * SECOND
    return (<const int64_t*>row)[0] + 1


cdef int copy_log(const Run* old, Run* new, Series series, const int32_t[::1] ids) except -1:
    cdef const Log* log = &old.logs[<int>series]
    cdef const uint32_t* owners = <uint32_t*>log.owners.data
    cdef size_t i, size = row_size(series), halves = 2 if LOSS <= series < THROTTLE_ROWS else 1
    cdef bint lasting = series in (MILESTONES, THROTTLE_ROWS), kept
    cdef uint32_t[:, ::1] counts = np.zeros((2 * len(ids) if lasting else 1, 2), np.uint32)
    cdef const char* row
    cdef uint32_t owner
    for i in range(log.rows.count if lasting else 0):
        counts[owners[i], 1] += 1
    for i in range(log.rows.count):
        row = log.rows.data + i * size
        kept = row_end(old, series, row) > new.history_start
        if lasting:
            counts[owners[i], 0] += 1
            counts[owners[i], 1] -= 1
            kept |= counts[owners[i], 0] <= LASTING_ROWS or counts[owners[i], 1] < LASTING_ROWS
        if not kept or ids[owners[i] // halves] < 0:
            continue
        owner = halves * ids[owners[i] // halves] + owners[i] % halves
        memcpy(new_row(new, series, owner), row, size)
        if series == BURSTS and open_burst(old, owners[i], <BurstRow*>row)[0] == i + 1:
            open_burst(new, owner, <BurstRow*>row)[0] = new.logs[<int>BURSTS].rows.count
    return 0


cdef inline uint32_t* open_burst(const Run* t, uint32_t stream, const BurstRow* row) noexcept:
    return &stream_at(t, stream).open_bursts[row.place]


cdef int forget_flows(Run* t, Routing* r) except -1:
    """Drop the flows that have no circuit any more, and number the others afresh."""
    cdef Flow* flows = <Flow*>t.flows.data
    cdef uint32_t i
    map_clear(&r.streams)
    map_clear(&r.roles)
    r.counts.count = 0
    for i in range(t.flows.count):
        if flows[i].circuit != NULL:
            flows[r.counts.count] = flows[i]
            index_flow(r, &flows[i].key)
    t.flows.count = r.counts.count
    return 0


cdef void fold_traffic(Routing* r, int64_t since) noexcept:
    """Sum the older rows of other traffic into the first, as bin -1."""
    cdef TrafficRow* rows = <TrafficRow*>r.traffic.data
    cdef int64_t first_bin = since // (r.interval if r.interval else SECOND)
    cdef size_t i, folded = 1
    cdef Held* held
    if r.traffic.count == 0 or rows[0].bin >= first_bin:
        return
    rows[0].bin = -1
    while folded < r.traffic.count and rows[folded].bin < first_bin:
        rows[0].tcp_packets += rows[folded].tcp_packets
        rows[0].tcp_bytes += rows[folded].tcp_bytes
        rows[0].udp_packets += rows[folded].udp_packets
        rows[0].udp_bytes += rows[folded].udp_bytes
        folded += 1
    memmove(rows + 1, rows + folded, (r.traffic.count - folded) * sizeof(TrafficRow))
    r.traffic.count -= folded - 1
    for i in range(candidate_sets(r) * CANDIDATE_WAYS if r.held_bytes else 0):
        held = r.candidates[i].first
        while held != NULL:
            if held.traffic_row >= 0:
                held.traffic_row = max(held.traffic_row - <int64_t>folded + 1, 0)
            held = held.next
