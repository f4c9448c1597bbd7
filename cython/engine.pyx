# cython: language_level=3, cdivision=True, boundscheck=False, wraparound=False
# cython: initializedcheck=False, auto_pickle=False
"""The per-packet work of lludp, in three stages.

A `Decoder` turns capture bytes into a `Batch` of frames. A `Router` finds the flows that carry
LLUDP and gathers their packets into a `Round`. A `Tracker` follows circuits through the rounds,
and may do so on a thread of its own. None touches a file or a clock, all release the GIL, and no
result depends on where the input was cut into chunks.
"""

from cpython.ref cimport PyObject
from libc.math cimport NAN, isfinite
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memcmp, memcpy, memmove, memset

from bisect import bisect

import numpy as np

from lludp.errors import LimitError, OptionError

include "cursor.pxi"
include "memory.pxi"
include "frame.pxi"
include "keymap.pxi"

# Stage one: bytes to frames.
include "protocol.pxi"
include "packet.pxi"
include "decoder.pxi"
include "container.pxi"
include "clock.pxi"
include "link.pxi"
include "network.pxi"
include "fragments.pxi"

# Stage two: frames to flows.
include "round.pxi"
include "router.pxi"
include "detect.pxi"

# Stage three: flows to circuits.
include "state.pxi"
include "tally.pxi"
include "sequence.pxi"
include "blind_spots.pxi"
include "witnesses.pxi"
include "delivery.pxi"
include "viewer_loss.pxi"
include "pings.pxi"
include "bodies.pxi"
include "circuits.pxi"
include "history.pxi"
include "tracker.pxi"
include "export.pxi"
include "sums.pxi"

# Later passes: what is inside the packets.
include "contents.pxi"
include "objects.pxi"
include "segments.pxi"
include "motion.pxi"
include "world_state.pxi"
include "world_rows.pxi"
include "world_strangers.pxi"
include "world.pxi"
include "world_tracker.pxi"

# Writing a smaller or anonymous capture.
include "writer.pxi"
include "blank_packet.pxi"
include "blank_frame.pxi"
include "copier.pxi"
