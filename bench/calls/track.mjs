/** One direction of a call's audio: how much has been sent and has arrived, and how long each piece took. */
export class Track {
  sentMs = 0
  arrivedMs = 0
  #underWay = []
  #microseconds

  constructor(histogram) {
    this.#microseconds = histogram
  }

  /** A piece has arrived when its middle has, because a resampler holds the last few samples until it gets more. */
  send(ms, isTimed = true) {
    if (isTimed) this.#underWay.push({ middleMs: this.sentMs + ms / 2, at: performance.now() })
    this.sentMs += ms
  }

  arrive(ms) {
    this.arrivedMs += ms
    while (this.#underWay.length > 0 && this.#underWay[0].middleMs <= this.arrivedMs) {
      this.#microseconds.record(Math.ceil(1000 * (performance.now() - this.#underWay.shift().at)) || 1)
    }
  }
}
