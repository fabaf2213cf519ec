import { Effect, Predicate, Result, Semaphore } from "effect"
import { Recent } from "#common/recent"
import { type Actor, clipAt, type Cue, wordsOf } from "./actor.ts"
import { codecOf } from "./codec.ts"
import { makeLiveBackend } from "./liveBackend.ts"
import { Request, type Session, type Update } from "./liveRequests.ts"
import { backendRefusal, functionsOf, updated } from "./liveSession.ts"
import { frameMs, makeLiveVoice } from "./liveVoice.ts"
import { readerOf } from "./rules.ts"
import { makeVad } from "./vad.ts"
import { type Refusal, refusedConfiguration, serveTyped, type Vendor } from "./vendor.ts"

const read = readerOf(Request, "error")

const silenceMs = 500
const billEveryMs = 15_000
const maxPendingAppends = 8192
const clipIsPlaying: Refusal = ["invalid_value", "A fixture is playing."]

/** A server for OpenAI's Live protocol. As at the vendor, the input is its clock: without audio, nothing moves. */
export const liveVendor: Vendor = (backstage) => {
  const emit = (type: string, fields: object) =>
    backstage.send({
      type,
      event_id: type === "session.output_audio.delta" ? undefined : backstage.newId("event"),
      ...fields
    })
  const voice = makeLiveVoice(emit)
  const backend = makeLiveBackend(backstage, emit, () => clockMs)
  const turns = Semaphore.makeUnsafe(1)
  const clientDelegations = new Recent<string, true>(1024)
  const unacknowledged: Array<{ readonly type: string; readonly client_event_id: string | undefined }> = []
  /** Pieces of commentary that come together get one answer. */
  const toSpeakAbout = new Set<Cue>()
  let started:
    | { session: Session; readonly identity: object; readonly actor: Actor; readonly toClient: boolean }
    | undefined
  let codec = codecOf()
  let muted = false
  let playsClip = false
  let closed = false
  let inputBytes = 0
  let clockMs = 0
  let bargeIns = 0

  const delegateToClient = () => {
    const id = backstage.newId("item")
    clientDelegations.set(id, true)
    emit("session.delegation.created", { offset_ms: clockMs, delegation: { id, type: "delegation", target: "client" } })
  }

  /** A barge-in silences the turn that is under way, and does not stop its work. */
  const takeTurn = (cue: Cue, byBackend = false) => {
    const turn = Effect.suspend(() => {
      if (started === undefined || closed) return Effect.void
      const before = bargeIns
      if (byBackend) backend.begin(cue === "tool_result")
      const performance = backstage.isArmed("failed_response")
        ? Effect.succeed(false)
        : started.actor.answer(cue, {
            textOnly: false,
            sampleRate: codec.sampleRate,
            fault: backstage.inject,
            say() {
              const utterance = voice.utterance(() => bargeIns === before && !playsClip)
              return { ...utterance, words: (text) => (backend.said(text), utterance.words(text)) }
            },
            call: started.toClient ? delegateToClient : backend.call
          })
      return Effect.map(performance, backend.finish)
    })
    backstage.fork(turns.withPermits(1)(turn))
  }

  const hush = () => {
    bargeIns++
    voice.hush()
  }

  const detect = makeVad({
    started: hush,
    stopped(atMs, speechMs) {
      const words = wordsOf(started?.actor.transcribe(speechMs) ?? "")
      const timeOf = (index: number) => Math.round(atMs - silenceMs - speechMs + (speechMs * index) / words.length)
      words.forEach((delta, index) =>
        emit("session.input_transcript.delta", { delta, start_ms: timeOf(index), end_ms: timeOf(index + 1) })
      )
      takeTurn("caller")
    }
  })

  const tick = () => {
    const span = { start_ms: clockMs, end_ms: (clockMs += frameMs) }
    for (const { client_event_id, type } of unacknowledged.splice(0)) emit(`${type}ed`, { ...span, client_event_id })
    for (const cue of toSpeakAbout) takeTurn(cue)
    toSpeakAbout.clear()
    voice.play(span.start_ms, codec)
    if (clockMs % billEveryMs === 0) emit("session.usage.updated", { usage: { seconds: clockMs / 1000 } })
  }

  /** Audio that is not listened to still moves the clock. */
  const hear = (pcm: Uint8Array) => {
    detect(muted || playsClip ? new Uint8Array(pcm.length) : pcm, codec.sampleRate, silenceMs)
    const frameBytes = codec.bytesIn(frameMs)
    for (inputBytes += pcm.length; inputBytes >= frameBytes; inputBytes -= frameBytes) tick()
  }

  const playClip = (audio: Uint8Array, client_event_id: string | undefined) => {
    hush()
    playsClip = true
    emit("session.output_audio.fixture.playing", { client_event_id })
    const played = () => {
      playsClip = false
      emit("session.output_audio.fixture.played", { client_event_id })
    }
    backstage.fork(Effect.map(clipAt(audio, codec.sampleRate), (pcm) => voice.clip(pcm, codec, played)))
  }

  const described = () => ({ ...started?.session, ...started?.identity })

  const end = (reason: string) => {
    closed = true
    emit("session.closed", { reason, session: described(), usage: { seconds: Math.ceil(clockMs / 1000) } })
  }

  const start = (session: Session, client_event_id: string | undefined): Refusal | undefined => {
    const actor = backstage.actorFor(functionsOf(session).map((tool) => tool.name))
    if (backstage.refuses(actor)) return refusedConfiguration
    const expires_at = backstage.limit(7_200_000, () => end("expired"))
    const identity = { id: backstage.newId("live"), status: "active", expires_at }
    started = { session, identity, actor, toClient: session.delegation?.type !== "responses" }
    codec = codecOf(session.audio?.format)
    for (const { content, role } of session.input ?? []) actor.recallHistory(role, content[0].text)
    emit("session.started", { session: described(), client_event_id })
    return backendRefusal(session)
  }

  const update = (state: { session: Session }, changes: Update, client_event_id: string | undefined) => {
    const result = updated(state.session, changes)
    if (Result.isFailure(result)) return result.failure
    state.session = result.success
    emit("session.updated", { session: described(), client_event_id })
    return backendRefusal(state.session)
  }

  const handle = (request: Request): Refusal | void => {
    const client_event_id = request.event_id ?? undefined
    if (closed) return ["session_closed", "The session has closed."]
    if (request.type === "session.start") {
      return started === undefined
        ? start(request.session, client_event_id)
        : ["invalid_value", "The session has already started."]
    }
    if (started === undefined) return ["session_not_started", "The first event must be session.start."]
    if (started.toClient && request.type.startsWith("response.")) {
      return ["invalid_value", "This session delegates to its client, and has no backend."]
    }
    switch (request.type) {
      case "session.input_audio.append":
        return hear(codec.decode(request.audio))
      case "session.update":
        return update(started, request.session, client_event_id)
      case "session.input_audio.mute":
      case "session.input_audio.unmute":
        muted = request.type === "session.input_audio.mute"
        return emit(`${request.type}d`, { client_event_id })
      case "session.output_audio.fixture.play":
        return playsClip ? clipIsPlaying : playClip(request.audio, client_event_id)
      case "response.item.create":
        return backend.addItem(request.item)
      case "response.create": {
        const cue = backend.request()
        return Predicate.isString(cue) ? takeTurn(cue, true) : cue
      }
      case "session.close":
        return end("close_requested")
      default:
        if (playsClip) return clipIsPlaying
        if (request.delegation_id !== null && !clientDelegations.has(request.delegation_id)) {
          return ["invalid_value", "The delegation_id names no delegation to the client."]
        }
        if (unacknowledged.length >= maxPendingAppends) return ["too_many_appends", "Too many appends are waiting."]
        unacknowledged.push({ type: request.type, client_event_id })
        if (request.type === "session.commentary.append") {
          started.actor.recall("system", request.content)
          toSpeakAbout.add(request.delegation_id === null ? "request" : "tool_result")
        } else if (request.type === "session.instructions.append" && request.content.startsWith("Stop")) hush()
    }
  }

  return serveTyped(backstage, {
    read,
    handle,
    audioType: "session.input_audio.append",
    refuse: (error, eventId) => emit("error", { error: { ...error, client_event_id: eventId ?? undefined } })
  })
}
