# Stage three's state: a run, its circuits, and the two streams (directions) of each.
#
# Structs whose names end in Row or Totals leave the engine as numpy records, field for field.

cpdef enum Place:
    BEFORE_CAPTURE
    AFTER_CAPTURE

cpdef enum Scope:
    PER_DIRECTION
    PER_CHANNEL
    PER_MESSAGE
    PER_CONTENT     # the packets that load a region; it has only its series

cpdef enum Order:
    IN_ORDER
    LATE
    DUPLICATE
    REPEATED    # a resend
    OUTSIDE     # not part of the counter, or far from it

cdef enum:
    SIZE_BINS = 48
    GAP_BINS = 80
    MESSAGE_BUCKETS = 32
    OPEN_PINGS = 16
    RECENT_RESENDS = 4

# Everything that accumulates with time is a row of one of these, kept in a Log.
cdef enum Series:
    SECONDS     # by tally of a channel
    BINS        # the same, when the interval is not a whole number of seconds
    VOLUMES     # by tally of a direction or of content
    LOSS        # from here on, by stream
    BURSTS
    PINGS
    MILESTONES
    THROTTLE_ROWS   # from here on, by circuit
    STATS
    DILATIONS
    SERIES

# Rows in order of their making, which is cheaper than a growing array for each owner.
cdef struct Log:
    Vec rows
    Vec owners      # of uint32_t: the id of a tally, a stream or a circuit

cdef struct SecondRow:
    int32_t bin
    uint32_t frame      # the first in the bin
    uint32_t packets
    uint32_t bytes
    uint32_t payload_bytes

cdef struct BinRow:
    int64_t bin
    uint32_t packets
    uint32_t bytes
    uint32_t payload_bytes

cdef struct VolumeRow:
    int32_t bin
    uint32_t bytes

cdef struct TallyRow:
    uint64_t packets
    uint64_t bytes
    uint64_t payload_bytes
    int64_t first_time
    int64_t last_time
    uint32_t smallest
    uint32_t largest
    uint32_t peak_bytes     # in one second
    uint32_t stream
    uint16_t scope
    uint16_t subject        # the channel or message

cdef struct Tally:
    TallyRow row
    Tally* next             # in its bucket
    uint32_t* wraps         # how often each of the counts has passed 255; NULL until one has
    SecondRow current       # only a channel's fills more than `bin` and `bytes`
    uint32_t id
    uint32_t open_bin       # 1 + its last row of BINS, or 0
    bint first_timed        # so the first packet is among the inter-arrival counts, as a zero
    uint8_t counts[SIZE_BINS + GAP_BINS]

# One sequence number, from when it is first seen or missed until its fate is settled.
cdef struct Slot:
    int64_t time
    uint32_t frame
    uint32_t resend_after_us
    uint32_t ack_order      # the place of its first ack among all the stream's acks
    uint8_t state
    uint8_t copies
    uint8_t acks
    uint8_t doubles         # duplicates of its resends, which the receiver acks as well

# Packets of the other direction that are not in the capture, and may have carried acks.
cdef struct BlindSpot:
    int64_t since           # when the newest packet acked before them was sent
    int64_t until           # when the next one after them came
    int64_t first_number    # the lowest of them
    uint32_t missing        # how many may still come late
    bint lasting            # no late packet can clear it

cdef struct LossRow:
    int32_t second
    uint32_t frame
    uint32_t sent
    uint32_t lost_before
    uint32_t repaired       # of them, those of which a resend was seen
    uint32_t missed
    uint32_t judged
    uint32_t lost_after
    uint16_t witnesses      # see witnesses.pxi
    uint16_t acks_lost

cdef struct BurstRow:
    int64_t time
    int64_t since       # of the packet before a gap, which shows only at its end
    uint32_t frame
    uint32_t length
    uint32_t place
    uint32_t repaired   # of a gap's packets, those of which a resend was seen

cdef struct PingRow:
    int64_t time
    int64_t rtt         # -1 if it was never answered
    uint32_t frame
    uint32_t ping_id

cdef struct MilestoneRow:
    int64_t time
    uint32_t frame
    uint16_t message
    uint8_t resent
    uint8_t repeat      # a copy of it came before

cdef struct ThrottleRow:
    int64_t time
    uint32_t frame
    float rates[THROTTLES]

cdef struct StatsRow:
    int64_t time
    uint32_t frame
    float values[STAT_COLUMNS]

cdef struct DilationRow:
    int32_t second
    uint32_t lowest

cdef struct PacketRow:
    int64_t time
    uint32_t frame
    uint32_t circuit        # by its first frame
    uint32_t sequence
    uint32_t bytes
    uint16_t payload_bytes
    uint16_t message
    uint8_t direction
    uint8_t channel
    uint8_t flags
    uint8_t acks
    uint8_t order
    uint8_t cut

cdef struct StreamTotals:
    int64_t quickest        # these three ignore the time window
    int64_t last_time
    uint32_t last_frame
    uint64_t resent
    uint64_t reliable
    uint64_t sent           # sequence numbers used, seen or not
    uint64_t sent_reliable  # of them, seen and reliable
    uint64_t lost_before
    uint64_t missed         # by the capture: acked, but never seen
    uint64_t repaired_before
    uint64_t judged         # reliable first transmissions whose fate the acks tell
    uint64_t lost_after
    uint64_t unrepaired_after
    uint64_t doubtful       # reliable, and unacked in a break that may have cut both directions
    uint64_t unacked_at_end
    int64_t unacked_since
    uint32_t unacked_frame
    uint64_t resent_seen    # resends of a packet that had passed the capture point
    uint64_t resent_acked   # resends of a packet that had reached the receiver
    uint64_t reordered
    uint64_t duplicates
    uint64_t doubles        # duplicates that came at once
    uint64_t doubles_elsewhere  # of them, those on another interface
    uint64_t resent_doubles
    uint32_t double_frame
    uint64_t strays
    uint64_t malformed
    uint64_t acks_lost      # see witnesses.pxi
    int64_t last_ack_time
    uint64_t ack_packets
    uint64_t cut_ack_packets
    uint64_t ack_samples
    int64_t ack_delay_sum
    int64_t ack_delay_min
    int64_t ack_delay_max

cdef struct Resend:
    int64_t time
    uint32_t sequence
    uint32_t ip_id

cdef struct Stream:
    Circuit* circuit
    Stream* reverse
    Stream* previous        # on the same endpoints, while its packets may still trail in
    Slot* slots             # a ring over the numbers low..high
    int64_t low
    int64_t high            # numbers are unwrapped; 0 before the first packet
    int64_t highest_seen    # of first transmissions
    int64_t high_time
    uint32_t mask
    uint32_t id             # 2 * its circuit's + its direction
    uint8_t direction
    uint16_t interface      # of the latest new packet
    int64_t stray           # a far number that waits for a second one to confirm it
    uint32_t ack_count
    int64_t quickest        # the shortest time in which the receiver has answered
    int64_t last_ack_time
    int64_t last_delivered
    int64_t newest_acked    # when the newest packet with an ack that came in turn was sent
    int64_t newest_acked_number
    int64_t disorder        # how far behind that an ack has been
    int64_t last_settled    # when the last settled packet that was seen was sent
    uint32_t resent_witnesses   # in a row
    Vec blind_spots         # of BlindSpot, oldest first
    # Since the last delivered packet: those never acked, and the lost ones not yet counted.
    uint32_t unacked
    uint32_t unacked_frame
    int64_t unacked_since
    uint32_t run
    uint32_t run_unrepaired
    uint32_t run_frame
    int64_t run_time
    uint32_t open_bursts[2] # by Place: 1 + the row of BURSTS that may still grow, or 0
    LossRow loss
    StreamTotals totals
    Tally* total
    Tally* content
    Tally* channels[CHANNELS]
    Tally* messages[MESSAGE_BUCKETS]
    Slot stray_slot
    Resend resends[RECENT_RESENDS]
    PingRow open_pings[OPEN_PINGS]

cdef struct Suspect:
    int64_t time
    uint32_t sequence

cdef struct ViewerCount:
    uint32_t expected
    uint32_t first_expected
    bint started
    Vec suspects
    double average_ping
    uint64_t received
    uint64_t lost

cdef struct CircuitRow:
    Key key                 # from the viewer to the simulator
    int64_t first_time
    int64_t last_time
    uint32_t first_frame
    uint32_t forgotten_before   # circuits with an earlier first frame
    uint8_t first_direction
    uint8_t opened          # its first UseCircuitCode is in the capture
    uint8_t closed
    uint8_t has_agent
    uint8_t traits          # of all its messages
    uint8_t name_hook       # the kind of message that `name` came from
    uint8_t agent[16]
    uint64_t viewer_received
    uint64_t viewer_lost

cdef struct Circuit:
    CircuitRow row
    DilationRow dilation
    uint32_t id             # its place in Run.circuits
    uint32_t steady_since   # the frame since which time has not stepped back
    bint awake              # listed in Run.awake
    ViewerCount viewer
    Stream streams[2]
    Vec region
    Vec name

# A pair of endpoints that carries LLUDP, on which one circuit may follow another.
cdef struct Flow:
    Key key                 # from the viewer to the simulator
    Circuit* circuit        # the latest

cdef struct Run:
    const Tables* tables
    Limits limits
    Window window
    int64_t interval        # 0 unless it needs bins of its own
    int64_t last_time
    int64_t next_sweep
    uint32_t steady_since   # the frame since which the capture's clock has not been set
    bint planned
    bint listing            # packets are listed in place of being tallied
    uint64_t fates[FATES]
    uint64_t early_settled
    int64_t history_start   # rows and circuits from before it are gone
    uint32_t forgotten_circuits
    uint64_t forgotten_bytes
    uint64_t rows
    uint64_t slots
    Pool pool
    Vec flows               # of Flow, as the router numbers them
    Vec circuits            # of Circuit*, in the order of their discovery
    Vec awake               # of Circuit*: those that hold slots
    Vec tallies             # of Tally*, by id
    Log logs[<int>SERIES]
    Vec packets
    uint8_t scratch[MAX_EXPANDED]


cdef inline bint in_window(const Run* t, int64_t time) noexcept nogil:
    return is_within(t.window, time)


cdef inline int64_t second_of(int64_t time) noexcept nogil:
    return <uint64_t>time // SECOND


cdef inline Circuit* circuit_at(const Vec* circuits, size_t i) noexcept nogil:
    return (<Circuit**>circuits.data)[i]


cdef inline Stream* stream_at(const Run* t, size_t id) noexcept nogil:
    return &circuit_at(&t.circuits, id // 2).streams[id % 2]


cdef inline Tally* tally_at(const Run* t, size_t i) noexcept nogil:
    return (<Tally**>t.tallies.data)[i]


cdef inline size_t row_size(Series series) noexcept nogil:
    if series == SECONDS:
        return sizeof(SecondRow)
    if series == BINS:
        return sizeof(BinRow)
    if series == VOLUMES:
        return sizeof(VolumeRow)
    if series == LOSS:
        return sizeof(LossRow)
    if series == BURSTS:
        return sizeof(BurstRow)
    if series == PINGS:
        return sizeof(PingRow)
    if series == MILESTONES:
        return sizeof(MilestoneRow)
    if series == THROTTLE_ROWS:
        return sizeof(ThrottleRow)
    return sizeof(StatsRow) if series == STATS else sizeof(DilationRow)


cdef inline void* new_row(Run* t, Series series, uint32_t owner) except NULL nogil:
    """Every row that accumulates with time is added here, under one limit."""
    cdef Log* log = &t.logs[<int>series]
    t.rows += 1
    if unlikely(t.rows > t.limits.time_bins):
        too_many_rows(t.limits.time_bins)
    (<uint32_t*>vec_push(&log.owners, sizeof(uint32_t)))[0] = owner
    return vec_push(&log.rows, row_size(series))


cdef inline void* row_at(Run* t, Series series, size_t i) noexcept nogil:
    return t.logs[<int>series].rows.data + i * row_size(series)
