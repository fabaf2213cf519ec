/**
 * Calls whose audio stays with the vendor. Each is an ordinary Realtime connection whose client is the caller's phone,
 * and whose other frames are shared with the sockets that attach to it.
 */
import { Effect, Option, Result, Schema, type Scope } from "effect"
import * as Base64 from "effect/encoding/Base64"
import { SocketError } from "effect-duplex/protocol"
import { parseJson } from "#common/json"
import type { SimulatorClient } from "../../Simulator.ts"
import { tone } from "../tone.ts"
import { makeEarpiece } from "./earpiece.ts"
import type { Backstage } from "./vendor.ts"

const { JsonObject, String, Struct, optional } = Schema

const frameReader =
  <A>(schema: Schema.Decoder<A>) =>
  (text: string) =>
    Option.getOrUndefined(Schema.decodeUnknownOption(schema)(Result.getOrUndefined(parseJson(text))))

const readEvent = frameReader(Struct({ type: String, response_id: optional(String), delta: optional(String) }))
const readEnd = frameReader(Struct({ response: Struct({ id: String }) }))
const readRequest = frameReader(Struct({ type: String, event_id: optional(String) }))
const readDetection = frameReader(
  Struct({ session: Struct({ audio: Struct({ input: Struct({ turn_detection: JsonObject }) }) }) })
)

const notOverSip = ["threshold", "prefix_padding_ms", "silence_duration_ms"]
const frameMs = 20
const pauseMs = 600

export const callIdIn = (url = "") => /[?&]call_id=([^&]*)/.exec(url)?.[1]

export const noSuchCall = () =>
  new SocketError({
    reason: { _tag: "Rejected" },
    message: "The server refused the connection with HTTP 404",
    status: 404,
    body: JSON.stringify({ error: { code: "call_id_not_found", message: "No call has this id." } })
  })

export const makeVendorCalls = (
  serve: (
    phone: SimulatorClient,
    attached: Iterable<SimulatorClient>
  ) => Effect.Effect<(frame: string) => void, never, Scope.Scope>,
  notes: Pick<Backstage, "received" | "refused">
) => {
  const calls = new Map<string, { readonly attached: Set<SimulatorClient>; readonly take: (text: string) => void }>()

  const start = Effect.fnUntraced(function* (id: string) {
    const attached = new Set<SimulatorClient>()
    const share = (text: string) => attached.forEach((client) => client.send(text))
    const tell = (type: string, fields: object) => share(JSON.stringify({ type, ...fields }))
    const earpiece = yield* makeEarpiece(tell)
    let speechInterrupts = true

    const end = (code = 1000, reason = "") => {
      calls.delete(id)
      attached.forEach((client) => client.close(code, reason))
      earpiece.clear()
    }

    const fromModel = (text: string) => {
      const { delta = "", response_id = "", type } = readEvent(text) ?? {}
      if (!calls.has(id)) return
      if (type === "response.output_audio.delta") return earpiece.add(response_id, delta)
      share(text)
      if (type === "response.done") earpiece.finish(readEnd(text)?.response.id ?? "")
      if (type === "input_audio_buffer.speech_started" && speechInterrupts) earpiece.clear()
    }
    const toModel = yield* serve({ send: fromModel, close: end, stall() {} }, attached)

    const take = (text: string) => {
      const request = readRequest(text)
      const detection = readDetection(text)?.session.audio.input.turn_detection
      const refused = notOverSip.find((name) => detection?.[name] !== undefined)
      if (refused !== undefined) {
        const error = { code: "unknown_parameter", message: `A SIP call does not take ${refused}.` }
        notes.refused(error.code, error.message)
        return tell("error", { error: { type: "invalid_request_error", ...error, event_id: request?.event_id } })
      }
      if (detection !== undefined) speechInterrupts = detection.interrupt_response !== false
      if (request?.type !== "output_audio_buffer.clear") return toModel(text)
      notes.received({ type: request.type })
      earpiece.clear()
    }
    calls.set(id, { attached, take })
    yield* Effect.addFinalizer(() => Effect.sync(() => end()))

    const sound = Effect.fnUntraced(function* (pcm: Uint8Array, durationMs: number) {
      const frame = JSON.stringify({ type: "input_audio_buffer.append", audio: Base64.encode(pcm) })
      for (let atMs = 0; atMs < durationMs; atMs += frameMs) {
        yield* Effect.sleep(frameMs)
        toModel(frame)
      }
    })
    const voice = tone(frameMs)
    const press = (event: string) => tell("input_audio_buffer.dtmf_event_received", { event, received_at: 0 })

    return {
      speak: (durationMs: number) =>
        Effect.andThen(sound(voice, durationMs), sound(new Uint8Array(voice.length), pauseMs)),
      press: (keys: string) => Effect.sync(() => keys.split("").forEach(press)),
      hangUp: Effect.sync(() => end()),
      heardMs: Effect.sync(earpiece.heardMs)
    }
  })

  const attach = Effect.fnUntraced(function* (client: SimulatorClient) {
    const call = calls.get(callIdIn(client.url) ?? "")
    if (call === undefined) client.close(1008, "call_id_not_found")
    yield* Effect.acquireRelease(
      Effect.sync(() => call?.attached.add(client)),
      () => Effect.sync(() => call?.attached.delete(client))
    )
    return (text: string) => call?.take(text)
  })

  return { start, attach, lacks: (url: string) => callIdIn(url) !== undefined && !calls.has(callIdIn(url) ?? "") }
}
