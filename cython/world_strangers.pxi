# Telling who an avatar is whose description the capture lacks.
#
# Its terse updates have a position and no UUID, and the coarse list has a UUID and a rough
# position. A whole list names everyone in the region, so a stranger is one of those on it that
# have no exact position. If only one of them is within its reach, it is that one.

cdef double COARSE_REACH_M = 2      # a coarse location is rounded, up or down, to a metre
cdef double COARSE_LAG_S = 1        # and is not of the same moment as the updates
cdef int32_t CONTRADICTED = -2


cdef void match_strangers(Scene* s, uint32_t region, Thing** unplaced, size_t count) noexcept nogil:
    cdef Thing** strangers = <Thing**>s.strangers.data
    cdef Thing* t
    cdef size_t i, kept = 0
    for i in range(s.strangers.count):
        t = strangers[i]
        t.stranger = is_tracked(s, t) and not t.row.described
        if t.stranger:
            strangers[kept] = t
            kept += 1
            if t.row.region == region:
                match_stranger(s, t, unplaced, count)
    s.strangers.count = kept


cdef void match_stranger(Scene* s, Thing* t, Thing** unplaced, size_t count) noexcept nogil:
    cdef Pose pose
    if not locate(s, t, &pose, True):
        return
    cdef double reach_m = COARSE_REACH_M + COARSE_LAG_S * norm(t.motion.velocity)
    cdef size_t i, near = 0
    cdef int32_t found = -1
    for i in range(count):
        if reach_m >= max(
            fabs(unplaced[i].coarse[0] - pose.position[0]),
            fabs(unplaced[i].coarse[1] - pose.position[1]),
        ):
            near, found = near + 1, unplaced[i].index
    if near == 0:
        t.row.likeness -= 1
    elif near == 1 and (t.row.alike == -1 or t.row.alike == found):
        t.row.alike = found
        t.row.likeness += 1
    elif near == 1:
        t.row.alike = CONTRADICTED
