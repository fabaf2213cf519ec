import { Context, Effect, Layer } from "effect"
import { Simulator, tone } from "effect-duplex/testkit"

/** A bare client of a new simulator, in memory. A close shows among its frames as `{ closed, reason }`. */
export const rawClient = Effect.fnUntraced(function* (wire, turns = [], { url, ...options } = {}) {
  const simulator = Context.get(
    yield* Layer.build(Simulator.layer({ wire, scenario: { turns }, ...options })),
    Simulator
  )
  const frames = []
  const receive = yield* simulator.accept({
    url,
    send: (frame) => frames.push(JSON.parse(frame)),
    close: (closed, reason) => frames.push({ closed, reason })
  })
  frames.length = 0
  /** Gives the frames that have come since it was last called. */
  const take = () => frames.splice(0)
  const send = (...requests) => (requests.forEach((request) => receive(JSON.stringify(request))), take())
  return { simulator, frames, take, send }
})

export const quiet = (ms, sampleRate = 24_000) => new Uint8Array((ms * sampleRate) / 500)

/** 600 ms of sound, and a pause that ends the turn. */
export const speech = (sampleRate = 24_000) => Buffer.concat([tone(600, { sampleRate }), quiet(700, sampleRate)])

export const ofType = (frames, type) => frames.filter((frame) => frame.type === type)

/** An object with `value` at a dotted path, where a number makes a list. */
export const at = (path, value) =>
  path.split(".").reduceRight((inner, key) => (key === "0" ? [inner] : { [key]: inner }), value)

export const say = (on, text, durationMs = 300) => ({ on, steps: [{ say: text, durationMs }] })
