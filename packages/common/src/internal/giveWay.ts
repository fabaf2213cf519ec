/**
 * A full garbage collection takes half of a core for a quarter of a second. Reading silence and the log's timed writes
 * give way during such a spell, which leaves the rest of the core to speech.
 */

/** A timer that rings this late shows that the event loop has no time to spare. */
const busyMs = 3

const [stepMs, longestMs] = [25, 200]

/** How much longer to put off such work, or 0, given how late its timer rang and how far past due the work is. */
export const putOffMs = (lateMs: number, overdueMs: number): number =>
  lateMs > busyMs && overdueMs + stepMs <= longestMs ? stepMs : 0
