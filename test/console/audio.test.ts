// What the console draws and plays of audio that came unevenly, or is lacking.
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Wav } from "effect-duplex/audio"
import { LogFormat } from "effect-duplex/protocol"
import { callOf, framesOf, soundsIn, stall } from "../support/callerFrames.ts"
import { folderWith } from "../support/files.ts"
import { http, serve } from "../support/server.ts"

const speech = [
  [1000, 4500],
  [9000, 9500]
]

const fileOf = (sessionId, change) =>
  callOf("stretches", framesOf(12_000, speech, stall(3000, 6000)))
    .map((event) => ({ ...event, sessionId, ...(event.chunk && { chunk: { ...event.chunk, ...change(event) } }) }))
    .map((event) => `${JSON.stringify(LogFormat.encode(event))}\n`)
    .join("")

it.live("after a stall the caller is drawn and played in step, and a gap is silent and listed", () =>
  Effect.gen(function* () {
    const cwd = yield* folderWith({
      ".duplex/holed.jsonl": fileOf(
        "holed",
        ({ sessionTimeMs }) => sessionTimeMs === 2000 && { data: undefined, lost: "not_stored" }
      ),
      ".duplex/bare.jsonl": fileOf("bare", () => ({ data: undefined }))
    })
    const { url } = yield* serve([], { cwd })
    const view = (id) => Effect.map(http(`${url}api/calls/${id}?peaks`), (answer) => answer.json())
    const drawn = ({ peaks }) =>
      [...Buffer.from(peaks[0], "base64")].flatMap((peak, at, all) => (peak > 0 === all[at - 1] > 0 ? [] : at * 20))
    const heard = [1000, 2000, 3000, 4500, 9000, 9500]
    const holed = yield* view("holed")
    expect([drawn(holed), drawn(yield* view("bare"))]).toEqual([heard, speech.flat()])
    expect(holed.gaps).toEqual([{ side: "caller", atMs: 2000, untilMs: 3000, ms: 1000, reason: "not_stored" }])
    for (const path of ["audio?ms=12000", "wav"]) {
      const bytes = yield* Effect.promise(async () => (await fetch(`${url}api/calls/holed/${path}`)).arrayBuffer())
      expect(soundsIn(yield* Wav.decode(new Uint8Array(bytes)))).toEqual(heard)
    }
  })
)
