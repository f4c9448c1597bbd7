# The world's state behind a Python class, which hands over its rows in pieces.

cdef object taken(Vec* rows, str name):
    result = copy_rows(rows, ROW_TYPES[name])
    rows.count = 0
    return result


cdef void* lengthened(void* rows, size_t count, size_t size) except NULL:
    """With one more row, of zeros."""
    cdef char* longer = <char*>realloc(rows, (count + 1) * size)
    if longer == NULL:
        raise MemoryError
    memset(longer + count * size, 0, size)
    return longer


cdef class WorldTracker:
    """Give each piece of a later pass to `numbers`, then to `follow`; at the end, `finish`.

    On a first pass the plan is empty, and the caller adds and ends viewers as it learns of them.
    """

    cdef Scene scene

    def __cinit__(
        self,
        const ViewerPlan[::1] plan not None,
        int64_t step,
        int64_t first_time,
        int64_t last_time,
        size_t most_kept,
    ):
        """Snapshots are taken at the multiples of `step` between the two times, and at the first."""
        cdef Scene* s = &self.scene
        cdef size_t i, count = len(plan)
        if not (0 < step < FAR_AHEAD // 2 and 0 <= first_time <= last_time < FAR_AHEAD):
            raise ValueError("the times are out of range")
        s.viewers = <Viewer*>allocate(count * sizeof(Viewer))
        s.viewer_count = s.ending_count = count
        s.endings = <int64_t*>allocate(count * sizeof(int64_t))
        for i, circuit in enumerate(np.argsort(np.asarray(plan)["end"], kind="stable").tolist()):
            s.endings[i] = circuit
            s.viewers[i].plan = plan[i]
            s.region_count = max(s.region_count, <size_t>plan[i].region + 1)
        s.regions = <Region*>allocate(s.region_count * sizeof(Region))
        for i in range(s.region_count):
            s.regions[i].dilation, s.regions[i].list_time = 1, LONG_AGO
        map_allocate(&s.index, 64)
        s.step, s.first_time, s.last_time, s.most_kept = step, first_time, last_time, most_kept
        s.next_tick = (first_time + step - 1) // step * step
        s.opened, s.next_moment = first_time == 0, first_time or FAR_AHEAD

    def __dealloc__(self):
        cdef Scene* s = &self.scene
        cdef size_t i
        for i in range(s.viewer_count):
            free_viewer(&s.viewers[i])
        free(s.viewers)
        free(s.endings)
        free(s.regions)
        free(s.index.memory)
        free_blocks(&s.pool.blocks)
        vec_free(&s.things)
        vec_free(&s.movers)
        vec_free(&s.strangers)
        vec_free(&s.updates)
        vec_free(&s.snapshots)
        vec_free(&s.happenings)
        vec_free(&s.arrivals)
        vec_free(&s.dilations)
        vec_free(&s.unnamed)

    def add_viewer(self, uint32_t region):
        """Returns the number that its packets must have as their circuit."""
        cdef Scene* s = &self.scene
        cdef size_t count = s.viewer_count
        s.viewers = <Viewer*>lengthened(s.viewers, count, sizeof(Viewer))
        s.viewers[count].plan = ViewerPlan(FAR_AHEAD, region)
        while s.region_count <= region:
            s.regions = <Region*>lengthened(s.regions, s.region_count, sizeof(Region))
            s.regions[s.region_count].dilation, s.regions[s.region_count].list_time = 1, LONG_AGO
            s.region_count += 1
        s.viewer_count += 1
        return count

    def end_viewer(self, size_t circuit):
        cdef Scene* s = &self.scene
        if circuit >= s.viewer_count:
            raise IndexError(f"no viewer {circuit}")
        s.viewers[circuit].plan.end = LONG_AGO
        end_viewer(s, circuit)

    def advance(self, int64_t time, size_t most_rows):
        """Take the snapshots due before this time. False if it stopped for rows to be taken."""
        return advance(&self.scene, min(time, FAR_AHEAD), most_rows) != 0

    def watch(self, uint64_t id_high, uint64_t id_low):
        """Keep this object in the snapshots, even if it never moves."""
        cdef Scene* s = &self.scene
        cdef Key key = thing_key(WATCHED, 0, id_high, id_low)
        cdef Thing* t
        cdef size_t region
        map_put(&s.index, &key, s)
        for region in range(s.region_count):
            t = look_up(s, BY_UUID, region, id_high, id_low)
            if t != NULL:
                t.moves = s.movers_changed = True

    def thing(self, size_t index):
        """Its UUID as a number (0 if unknown), its region, and its parent's index or -1."""
        if index >= self.scene.things.count:
            raise IndexError(f"no thing {index}")
        cdef Thing* t = thing_at(&self.scene, index)
        if t.row.same_as >= 0:
            t = thing_at(&self.scene, t.row.same_as)
        id = <object>t.row.id_high << 64 | <object>t.row.id_low
        return id, t.row.region, index_of(parent_of(&self.scene, t))

    def numbers(self, const PacketRow[::1] packets not None, int64_t[::1] steps=None):
        """Each packet's place in its circuit's order of sending, or 0 for a copy.

        `steps` gets how far each is past the highest before it, and is left alone for a first.
        """
        result = np.zeros(len(packets), np.int64)
        cdef int64_t[::1] numbers = result
        cdef Scene* s = &self.scene
        cdef size_t i, count = len(packets), step_count = 0 if steps is None else len(steps)
        cdef Viewer* v
        cdef int64_t highest
        with nogil:
            for i in range(count):
                v = &s.viewers[packets[i].circuit] if packets[i].circuit < s.viewer_count else NULL
                if v != NULL and packets[i].time <= v.plan.end:
                    highest = 0
                    if v.numbers[packets[i].direction & 1] != NULL:
                        highest = v.numbers[packets[i].direction & 1].highest
                    numbers[i] = first_copy(v, &packets[i])
                    if i < step_count and highest and numbers[i]:
                        steps[i] = numbers[i] - highest
        return result

    def follow(
        self,
        bytes data not None,
        const BodyRow[::1] bodies not None,
        const PacketRow[::1] packets not None,
        const uint8_t[::1] roles not None,
        const int64_t[::1] numbers not None,
        size_t start,
        size_t most_rows,
    ):
        """Read packets from `start` until about so many rows wait. Returns the next start."""
        cdef Cursor everything = cursor(<const char*>data, len(data)), body
        cdef Scene* s = &self.scene
        cdef size_t i = start, count = min(len(bodies), len(packets), len(roles), len(numbers))
        cdef Reading r
        with nogil:
            while i < count and s.updates.count < most_rows:
                if roles[i] and numbers[i] > 0 and packets[i].circuit < s.viewer_count:
                    if not advance(s, min(packets[i].time, FAR_AHEAD), most_rows):
                        break
                    r.viewer, r.packet = &s.viewers[packets[i].circuit], &packets[i]
                    r.number, r.place, r.region = numbers[i], i, r.viewer.plan.region
                    if not r.viewer.ended:
                        body = first(after(everything, bodies[i].start), bodies[i].length)
                        take_world_packet(s, &r, body, bodies[i].start, roles[i])
                i += 1
        return i

    def finish(self, size_t most_rows):
        """False if there is more to do once the waiting rows are taken."""
        cdef Scene* s = &self.scene
        cdef size_t i
        if not advance(s, FAR_AHEAD, most_rows):
            return False
        for i in range(s.region_count):
            close_region_second(s, &s.regions[i])
        return True

    def take_rows(self):
        cdef Scene* s = &self.scene
        return {
            "updates": taken(&s.updates, "update"),
            "snapshots": taken(&s.snapshots, "snapshot"),
            "happenings": taken(&s.happenings, "happening"),
            "arrivals": taken(&s.arrivals, "arrival"),
            "dilations": taken(&s.dilations, "dilation_sums"),
            "unnamed": taken(&s.unnamed, "record"),
        }

    def things(self):
        """Each with its last reported position, in region coordinates."""
        cdef Scene* s = &self.scene
        result = np.zeros(s.things.count, ROW_TYPES["thing"])
        cdef ThingRow* rows = <ThingRow*>data_of(result)
        cdef Thing* t
        cdef Pose pose
        cdef size_t i, axis
        cdef bint exact
        for i in range(s.things.count):
            t = thing_at(s, i)
            rows[i] = t.row
            rows[i].parent = index_of(parent_of(s, t))
            rows[i].elsewhere = is_elsewhere(s, t)
            exact = locate(s, t, &pose, False)
            for axis in range(3):
                rows[i].position[axis] = pose.position[axis] if exact else NAN
        return result

    @property
    def malformed(self):
        return self.scene.malformed
