# IP reassembly, in a table of fixed size. The datagram takes the place of its last fragment.

cdef enum:
    REASSEMBLY_WAYS = 8
    REASSEMBLY_TIMEOUT_S = 30
    LONGEST_DATAGRAM = 65535


cdef inline size_t reassembly_sets(const Decoding* d) noexcept nogil:
    return max(d.limits.fragmented_datagrams // REASSEMBLY_WAYS, 1)


cdef void release_reassembly(Reassembly* r) noexcept nogil:
    vec_free(&r.data)
    vec_free(&r.waiting)
    free(r.filled)
    memset(r, 0, sizeof(Reassembly))


cdef void abandon(Decoding* d, Reassembly* r) noexcept nogil:
    d.totals.abandoned_datagrams += r.filled != NULL
    release_reassembly(r)


cdef void abandon_fragments(Decoding* d) noexcept nogil:
    cdef size_t i
    if d.reassemblies != NULL:
        for i in range(reassembly_sets(d) * REASSEMBLY_WAYS):
            abandon(d, &d.reassemblies[i])
        free(d.reassemblies)
        d.reassemblies = NULL


cdef Reassembly* find_reassembly(Decoding* d, const Key* key, int64_t time) except NULL nogil:
    """The datagram's entry, or an empty one, for which the oldest of its set may make room."""
    cdef size_t sets = reassembly_sets(d), i
    if d.reassemblies == NULL:
        d.reassemblies = <Reassembly*>allocate(sets * REASSEMBLY_WAYS * sizeof(Reassembly))
    cdef Reassembly* ways = d.reassemblies + key_hash(key) % sets * REASSEMBLY_WAYS
    cdef Reassembly* chosen = ways
    for i in range(REASSEMBLY_WAYS):
        if ways[i].filled != NULL and same_key(&ways[i].key, key):
            chosen = &ways[i]
            if time - chosen.time <= REASSEMBLY_TIMEOUT_S * SECOND:
                return chosen
            break
        if chosen.filled != NULL and (ways[i].filled == NULL or ways[i].time < chosen.time):
            chosen = &ways[i]
    abandon(d, chosen)
    return chosen


cdef int reassemble(
    Decoding* d, Frame* f, Cursor* piece, size_t* length, uint64_t identity, size_t offset,
    bint more,
) except -1 nogil:
    """Add a fragment. If it is the last one needed, put the datagram in `piece` and `length`."""
    cdef size_t end = offset + length[0], unit, fresh = 0
    if end > LONGEST_DATAGRAM or length[0] == 0 or more and length[0] % 8:
        return MALFORMED_IP
    if d.recent != NULL and is_double(d, f, piece[0], mix(mix(0, identity), offset << 16 | end)):
        return DEDUPLICATED
    cdef Key key = f.key
    key.ports = 0
    key.proxied = identity
    cdef Reassembly* r = find_reassembly(d, &key, f.packet.time)
    if r.filled != NULL and r.filled[offset // 8] and not starts_with(
        after(vec_bytes(&r.data), offset), piece.at, piece.left
    ):
        abandon(d, r)   # other bytes for the same place: the identity has been reused
    if r.filled == NULL:
        r.filled = <uint8_t*>allocate(LONGEST_DATAGRAM // 8 + 1)
        r.key, r.time, r.captured = key, f.packet.time, LONGEST_DATAGRAM
    if end > r.data.count:
        vec_reserve(&r.data, end, 1)
        memset(r.data.data + r.data.count, 0, end - r.data.count)
        r.data.count = end
    for unit in range(offset // 8, (end + 7) // 8):
        fresh += not r.filled[unit]
        r.filled[unit] = True
    if fresh:
        copy_out(piece[0], r.data.data + offset, length[0])
        r.units += fresh
        r.ip_bytes += f.packet.ip_bytes
        if piece.left < length[0]:
            r.captured = min(r.captured, offset + piece.left)
    if not more:
        r.length = end
    if r.length != r.data.count or r.units < (r.length + 7) // 8:
        if d.copying != NULL:
            d.copying.unfinished = r
        return FRAGMENT
    if d.copying != NULL:
        vec_append_bytes(&d.copying.fragments, vec_bytes(&r.waiting))
    keep_for_batch(d, first(vec_bytes(&r.data), r.captured), piece)
    d.may_be_cut |= piece.left < r.length
    length[0], f.packet.ip_bytes = r.length, r.ip_bytes
    release_reassembly(r)
    return REASSEMBLED
