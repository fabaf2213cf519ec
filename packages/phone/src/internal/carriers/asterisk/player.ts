import { Bytes, MutableList } from "effect"

/** Asterisk drops what is left of a message after its whole frames. */
const frameBytes = 160

/** Its queue takes about 18 seconds, and drops the rest. This much is sent ahead of what has been played. */
const maxAheadBytes = 8 * 8000

/** Silence that fills a stream's first frame. The resampler starts a little short, which would hold every frame back. */
const leadIn = (length: number) => new Uint8Array((frameBytes - (length % frameBytes)) % frameBytes).fill(0xff)

type Item = Uint8Array | string

/** Asterisk's queue of audio, fed in whole frames and no faster than it has room for. */
export const makePlayer = (send: (data: string | Uint8Array) => void) => {
  const waiting = MutableList.make<Item>()
  /** How many bytes had been sent before each mark that is still out. */
  const marks = new Map<string, number>()
  let [sent, played] = [0, 0]
  let rest: { readonly utterance: string; readonly bytes: Uint8Array } | undefined

  const write = (item: Item) => {
    if (typeof item !== "string") return void ((sent += item.length), send(item))
    marks.set(item, sent)
    send(JSON.stringify({ command: "MARK_MEDIA", correlation_id: item }))
  }
  const hasRoom = () => sent - played < maxAheadBytes || marks.size === 0
  const add = (item: Item) => (waiting.length === 0 && hasRoom() ? write(item) : MutableList.append(waiting, item))

  return {
    play(mulaw: Uint8Array, utterance: string) {
      const before = rest?.utterance === utterance ? rest.bytes : leadIn(mulaw.length)
      const bytes = before.length > 0 ? Bytes.concat([before, mulaw]) : mulaw
      const whole = bytes.length - (bytes.length % frameBytes)
      rest = { utterance, bytes: bytes.subarray(whole) }
      if (whole > 0) add(bytes.subarray(0, whole))
    },
    mark: add,
    clear() {
      MutableList.clear(waiting)
      marks.clear()
      played = sent
      rest = undefined
      send('{"command":"FLUSH_MEDIA"}')
    },
    onMark(name: string) {
      played = marks.get(name) ?? played
      marks.delete(name)
      while (waiting.length > 0 && hasRoom()) write(MutableList.take(waiting) as Item)
    }
  }
}
