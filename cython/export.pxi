# Results leave the engine as numpy record arrays, whose types are derived from the structs.
#
# Circuits are numbered from 0 in order of first frame, and stream 2c + d is direction d of
# circuit c. A series comes as its rows, grouped by owner, and the count of rows of each owner.

cdef dict row_types():
    cdef SecondRow a
    cdef BinRow b
    cdef VolumeRow c
    cdef LossRow d
    cdef BurstRow e
    cdef PingRow f
    cdef MilestoneRow g
    cdef ThrottleRow h
    cdef StatsRow i
    cdef DilationRow j
    cdef TrafficRow k
    cdef FlowRow m
    cdef PacketRow n
    cdef StreamTotals o
    cdef CircuitRow p
    cdef PlanRow q
    cdef TallyRow r
    return {    # the first are in the order of Series
        "seconds": <SecondRow[:1]>&a, "bins": <BinRow[:1]>&b, "volumes": <VolumeRow[:1]>&c,
        "loss": <LossRow[:1]>&d, "bursts": <BurstRow[:1]>&e, "pings": <PingRow[:1]>&f,
        "milestones": <MilestoneRow[:1]>&g, "throttles": <ThrottleRow[:1]>&h,
        "stats": <StatsRow[:1]>&i, "dilations": <DilationRow[:1]>&j,
        "traffic": <TrafficRow[:1]>&k, "flow": <FlowRow[:1]>&m, "packet": <PacketRow[:1]>&n,
        "stream": <StreamTotals[:1]>&o, "circuit": <CircuitRow[:1]>&p, "plan": <PlanRow[:1]>&q,
        "tally": <TallyRow[:1]>&r,
    }


ROW_TYPES = {name: np.asarray(sample).dtype for name, sample in row_types().items()}
Rows = np.ndarray


cdef char* data_of(array) except NULL:
    return <char*><size_t>array.ctypes.data     # __array_interface__ would describe every field


cdef copy_rows(const Vec* rows, dtype):
    result = np.empty(rows.count, dtype)
    copy_out(cursor(rows.data, result.nbytes), data_of(result), result.nbytes)
    return result


cdef class Results:
    """What a finished Tracker has measured."""

    cdef Tracker tracker
    cdef Run* run
    cdef Routing* routing
    cdef object ids     # of the circuits, in order of first frame

    def __cinit__(self, Tracker tracker not None):
        self.tracker, self.run, self.routing = tracker, &tracker.run, &tracker.router.state
        cdef const Vec* found = &self.run.circuits
        self.ids = np.argsort([circuit_at(found, i).row.first_frame for i in range(found.count)])

    cdef Circuit* circuit(self, size_t i) except NULL:
        return circuit_at(&self.run.circuits, self.ids[i])

    @property
    def totals(self):
        return <dict>self.routing.totals | {
            "fates": [self.routing.fates[i] + self.run.fates[i] for i in range(FATES)],
            "early_settled": self.run.early_settled,
            "history_start": self.run.history_start,
            "forgotten_circuits": self.run.forgotten_circuits,
            "forgotten_bytes": self.run.forgotten_bytes,
            "last_time": self.run.last_time,
            "window_start": self.run.window.start,
            "window_end": self.run.window.end,
        }

    def circuit_rows(self):
        result = np.empty(len(self.ids), ROW_TYPES["circuit"])
        cdef CircuitRow* rows = <CircuitRow*>data_of(result)
        cdef size_t i
        for i in range(self.run.circuits.count):
            rows[i] = self.circuit(i).row
        return result

    def stream_rows(self):
        result = np.empty(2 * len(self.ids), ROW_TYPES["stream"])
        cdef StreamTotals* rows = <StreamTotals*>data_of(result)
        cdef size_t i
        for i in range(2 * self.run.circuits.count):
            rows[i] = self.circuit(i // 2).streams[i % 2].totals
        return result

    def texts(self):
        """Each circuit's region name and agent name, as bytes from the wire."""
        cdef Circuit* c
        cdef size_t i
        regions, names = [], []
        for i in range(self.run.circuits.count):
            c = self.circuit(i)
            regions.append(c.region.data[:c.region.count] if c.region.count else b"")
            names.append(c.name.data[:c.name.count] if c.name.count else b"")
        return regions, names

    def tally_rows(self):
        """In no particular order."""
        cdef const Run* t = self.run
        result = np.empty(t.tallies.count, ROW_TYPES["tally"])
        cdef TallyRow* rows = <TallyRow*>data_of(result)
        cdef const int64_t[::1] numbers = np.argsort(self.ids)
        cdef size_t i
        for i in range(t.tallies.count):
            prefetch(tally_at(t, min(i + FETCH_AHEAD, t.tallies.count - 1)))
            rows[i] = tally_at(t, i).row
            rows[i].stream = 2 * numbers[rows[i].stream // 2] + rows[i].stream % 2
        return result

    def histograms(self, const int64_t[::1] tallies):
        """A row for each tally: its size bins, then its inter-arrival bins."""
        result = np.zeros((len(tallies), SIZE_BINS + GAP_BINS), np.int64)
        cdef int64_t[:, ::1] counts = result
        cdef const Tally* tally
        cdef const Tally* part
        cdef size_t i, j, channel
        for i in range(<size_t>tallies.shape[0]):
            if not 0 <= tallies[i] < self.run.tallies.count:
                raise IndexError(f"no tally {tallies[i]}")
            tally = tally_at(self.run, tallies[i])
            for j in range(SIZE_BINS + GAP_BINS):
                counts[i, j] = count_in_bin(tally, j)
            for channel in range(CHANNELS if tally.row.scope == PER_DIRECTION else 0):
                part = stream_at(self.run, tally.row.stream).channels[channel]
                for j in range(SIZE_BINS if part != NULL else 0):
                    counts[i, j] += count_in_bin(part, j)
        return result

    def series(self, str name, owners):
        """The rows of the named series for each of these owners in turn, and how many each has."""
        cdef Series series = <Series><int>list(ROW_TYPES)[:<int>SERIES].index(name)
        if series < LOSS:
            ids, count = owners, self.run.tallies.count
        elif series < THROTTLE_ROWS:
            ids, count = 2 * self.ids[owners // 2] + owners % 2, 2 * len(self.ids)
        else:
            ids, count = self.ids[owners], len(self.ids)
        wanted = np.full(count, -1, np.int32)
        wanted[ids] = np.arange(len(ids))
        return gather(&self.run.logs[<int>series], wanted, len(ids), ROW_TYPES[name])

    def traffic_rows(self):
        return copy_rows(&self.routing.traffic, ROW_TYPES["traffic"])

    def tcp_rows(self):
        return copy_rows(&self.routing.tcp, ROW_TYPES["flow"])

    def other_udp_rows(self):
        """The UDP flows outside circuits that are still remembered."""
        cdef const Routing* r = self.routing
        cdef Vec flows = Vec(NULL, 0, 0)
        cdef size_t i
        try:
            for i in range(candidate_sets(r) * CANDIDATE_WAYS):
                if r.candidates[i].last_frame:
                    (<FlowRow*>vec_push(&flows, sizeof(FlowRow)))[0] = r.candidates[i].flow
            return copy_rows(&flows, ROW_TYPES["flow"])
        finally:
            vec_free(&flows)


cdef tuple gather(const Log* log, const int32_t[::1] wanted, size_t groups, dtype):
    """`wanted` gives each owner's group, or -1."""
    cdef const uint32_t* owners = <uint32_t*>log.owners.data
    cdef size_t i, word, words = dtype.itemsize // 4
    # Unwanted rows are counted in one more group, which saves a branch.
    counted = np.zeros(groups + 1, np.int64)
    cdef int64_t[::1] places = counted
    with nogil:
        for i in range(log.rows.count):
            places[wanted[owners[i]] + 1] += 1
    lengths = counted[1:]
    result = np.empty(lengths.sum(), dtype)
    places = np.cumsum(lengths) - lengths
    cdef uint32_t* target = <uint32_t*>data_of(result)
    cdef const uint32_t* source = <uint32_t*>log.rows.data
    cdef int32_t group
    with nogil:
        for i in range(log.rows.count):
            group = wanted[owners[i]]
            if group >= 0:
                for word in range(words):
                    target[places[group] * words + word] = source[i * words + word]
                places[group] += 1
    return result, lengths
