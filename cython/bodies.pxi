# The few facts that the analysis takes from message bodies. No session id or circuit code is
# ever copied out of a packet.

cdef enum:
    UUID_BYTES = 16
    REGION_NAME_OFFSET = 5
    THROTTLES_OFFSET = 40
    STATS_OFFSET = 16
    OBJECT_COUNT_OFFSET = 10
    OBJECT_UUID_OFFSET = 5
    LONGEST_TEXT = 1 + 255
    LONGEST_NAME_VALUES = 1024


cdef inline Cursor take_variable(Cursor* c, size_t skip, size_t width) noexcept nogil:
    """Skip fixed bytes, then take a field with a length of `width` bytes. Empty if cut."""
    cdef size_t size = u8(c[0], skip) if width == 1 else le16(c[0], skip)
    cdef Cursor field = after(c[0], skip + width)
    c[0] = after(field, size)
    return first(field, size if size <= field.left else 0)


cdef int read_body(Run* t, Stream* s, const Packet* p, uint8_t hook) except -1 nogil:
    cdef Circuit* c = s.circuit
    cdef Cursor body
    if hook == PING:
        take_ping(t, s, p, body_of(p, t.scratch, 1))
    elif hook == PONG:
        take_pong(t, s.reverse, p, body_of(p, t.scratch, 1))
    elif s.direction == UP:
        if hook == OPEN_CIRCUIT:
            take_agent(c, after(body_of(p, t.scratch, 4 + 2 * UUID_BYTES), 4 + UUID_BYTES))
        elif hook == THROTTLE:
            take_throttle(t, c, p, body_of(p, t.scratch, THROTTLES_OFFSET + 1 + 4 * THROTTLES))
    elif hook == SIM_STATS:
        take_stats(t, c, p, body_of(p, t.scratch, MAX_EXPANDED))
    elif p.marks & BLANKED:
        pass    # filler stands where the names did
    elif hook == REGION_NAME:
        body = body_of(p, t.scratch, REGION_NAME_OFFSET + LONGEST_TEXT)
        if c.region.count == 0:
            vec_append_bytes(&c.region, take_variable(&body, REGION_NAME_OFFSET, 1))
    elif c.name.count == 0 and c.row.has_agent and c.row.traits & ROOT:
        take_name(c, body_of(p, t.scratch, MAX_EXPANDED), hook)
    return 0


cdef void take_agent(Circuit* c, Cursor uuid) noexcept nogil:
    if not c.row.has_agent and uuid.left >= UUID_BYTES and (be64(uuid, 0) or be64(uuid, 8)):
        copy_out(uuid, c.row.agent, UUID_BYTES)
        c.row.has_agent = True


cdef int take_throttle(Run* t, Circuit* c, const Packet* p, Cursor body) except -1 nogil:
    cdef Cursor rates = take_variable(&body, THROTTLES_OFFSET, 1)
    cdef size_t i
    if rates.left < 4 * THROTTLES:
        return 0
    for i in range(THROTTLES):
        if not isfinite(le_float(rates, 4 * i)) or le_float(rates, 4 * i) < 0:
            return 0
    cdef ThrottleRow* row = <ThrottleRow*>new_row(t, THROTTLE_ROWS, c.id)
    row.time, row.frame = p.time, p.number
    for i in range(THROTTLES):
        row.rates[i] = le_float(rates, 4 * i)
    return 0


cdef int take_stats(Run* t, Circuit* c, const Packet* p, Cursor body) except -1 nogil:
    cdef Cursor stats = after(body, STATS_OFFSET + 1)
    cdef size_t i, count = min(<size_t>u8(body, STATS_OFFSET), stats.left // 8)
    cdef uint32_t stat
    if count == 0 or not in_window(t, p.time):
        return 0
    cdef StatsRow* row = <StatsRow*>new_row(t, STATS, c.id)
    row.time, row.frame = p.time, p.number
    for i in range(STAT_COLUMNS):
        row.values[i] = NAN
    for i in range(count):
        stat = le32(stats, 8 * i)
        if stat < 256 and t.tables.stat_column[stat] != NO_STAT:
            if isfinite(le_float(stats, 8 * i + 4)):
                row.values[t.tables.stat_column[stat]] = le_float(stats, 8 * i + 4)
    return 0


cdef int close_dilation(Run* t, Circuit* c) except -1 nogil:
    if c.dilation.second >= 0:
        (<DilationRow*>new_row(t, DILATIONS, c.id))[0] = c.dilation
    c.dilation.second = -1
    return 0


cdef inline int take_dilation(Run* t, Circuit* c, const Packet* p) except -1 nogil:
    if p.time >= (c.dilation.second + 1) * SECOND:
        close_dilation(t, c)
        c.dilation = DilationRow(second_of(p.time), p.dilation)
    c.dilation.lowest = min(c.dilation.lowest, p.dilation)
    return 0


cdef int take_name(Circuit* c, Cursor body, uint8_t hook) except -1 nogil:
    """Keep the agent's own name as the wire has it; `name_hook` says in which form."""
    cdef Cursor name = first(body, 0), last
    if hook == OBJECT_NAMES:
        name = first(own_name_values(c, body), LONGEST_NAME_VALUES)
    elif hook == SPEAKER_NAME:
        name = take_variable(&body, 0, 1)
        if not starts_with(body, c.row.agent, UUID_BYTES):
            return 0
    elif hook == AGENT_NAME and starts_with(body, c.row.agent, UUID_BYTES):
        name = take_variable(&body, UUID_BYTES, 1)
        last = take_variable(&body, 0, 1)
        if name.left == 0 or last.left == 0:
            return 0
        vec_append_bytes(&c.name, name)
        vec_append_bytes(&c.name, cursor(b" ", 1))
        name = last
    c.row.name_hook = hook
    return vec_append_bytes(&c.name, name)


cdef Cursor own_name_values(const Circuit* c, Cursor body) noexcept nogil:
    """The NameValue field of the agent's own record in an ObjectUpdate."""
    cdef Cursor records = after(body, OBJECT_COUNT_OFFSET + 1), values
    cdef bint own
    for _ in range(u8(body, OBJECT_COUNT_OFFSET)):
        own = starts_with(after(records, OBJECT_UUID_OFFSET), c.row.agent, UUID_BYTES)
        take_variable(&records, 40, 1)      # ObjectData
        take_variable(&records, 31, 2)      # TextureEntry
        take_variable(&records, 0, 1)       # TextureAnim
        values = take_variable(&records, 0, 2)
        if own:
            return values
        take_variable(&records, 0, 2)       # Data
        take_variable(&records, 0, 1)       # Text
        take_variable(&records, 4, 1)       # MediaURL
        take_variable(&records, 0, 1)       # PSBlock
        take_variable(&records, 0, 1)       # ExtraParams
        records = after(records, 66)        # sound and joint
    return first(body, 0)
