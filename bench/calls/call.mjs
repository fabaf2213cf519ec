// Both far ends of one call, which follow the script together.
import { frameMs, question, turnMs } from "./script.mjs"
import { Track } from "./track.mjs"

const connectWithinMs = 30_000

/** Quiet audio may wait. Speech may not, nor the second after it, in which the vendor decides that the turn is over. */
const isUrgent = (atMs) => atMs >= question.beginsMs && atMs < question.endsMs + 1000

export class Call {
  /** Why the server ended the call, if it did. */
  endedBy
  #isLastTurn = false

  /** Calls begin their first turns at different times, so that the load is even. */
  constructor(index, { toCaller, toVendor }) {
    this.up = new Track(toVendor)
    this.down = new Track(toCaller)
    this.atMs = -200 - ((index * 1940) % turnMs)
  }

  /** Returns once the subject has set the vendor up, or has refused the call. */
  async connect(caller, port, vendors) {
    const vendor = await new Promise((resolve, reject) => {
      const end = (reason) => {
        this.endedBy ??= reason
        resolve()
      }
      setTimeout(resolve, connectWithinMs).unref()
      vendors.expect(this, resolve)
      this.line = caller.dial(port, { hear: (ms) => this.down.arrive(ms), end })
      this.line.catch(reject)
    })
    if (vendor === undefined) this.endedBy ??= `no answer in ${connectWithinMs / 1000} s`
    this.vendor = vendor
    this.line = await this.line
  }

  /** Sends the caller's next frame. Outside a turn, that is the hiss with which a turn ends. */
  tick(frames) {
    if (this.endedBy !== undefined) return
    if (this.atMs === turnMs) this.atMs = 0
    if (this.atMs === 0 && this.#isLastTurn) this.atMs = -4000
    const { atMs } = this
    this.up.send(frameMs, isUrgent(atMs))
    this.line.say(frames.at(atMs < 0 ? -1 - (-atMs % 4000) / frameMs : atMs / frameMs))
    if (atMs === question.noticedMs) this.vendor.speechStarted()
    if (atMs === question.settledMs) this.vendor.speechEnded()
    this.atMs += frameMs
  }

  /** The turn that is under way goes on, and no other begins. */
  windDown() {
    this.#isLastTurn = true
  }
}
