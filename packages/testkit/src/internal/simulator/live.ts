import { Effect, Predicate, Schema, Semaphore } from "effect"
import { Recent } from "#common/recent"
import { type Actor, type Cue, wordsOf } from "./actor.ts"
import { makeLiveBackend } from "./liveBackend.ts"
import { Request, type Session } from "./liveRequests.ts"
import { frameBytes, frameMs, makeLiveVoice } from "./liveVoice.ts"
import { makeVad } from "./vad.ts"
import { type Refusal, serveTyped, type Vendor } from "./vendor.ts"

const decode = Schema.decodeUnknownResult(Request, { onExcessProperty: "error" })

const silenceMs = 500
const billEveryMs = 15_000
const maxPendingAppends = 8192

/** A server for OpenAI's Live protocol. As at the vendor, the input is its clock: without audio, nothing moves. */
export const liveVendor: Vendor = (backstage) => {
  const emit = (type: string, fields: object) => backstage.send({ type, ...fields })
  const voice = makeLiveVoice(emit)
  const backend = makeLiveBackend(backstage, emit)
  const turns = Semaphore.makeUnsafe(1)
  const clientDelegations = new Recent<string, true>(1024)
  const unacknowledged: Array<{ readonly type: string; readonly client_event_id: string | undefined }> = []
  /** Pieces of commentary that come together get one answer. */
  const toSpeakAbout = new Set<Cue>()
  let started: { readonly session: Session; readonly actor: Actor; readonly toClient: boolean } | undefined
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
            fault: backstage.inject,
            say() {
              const utterance = voice.utterance(() => bargeIns === before)
              return { ...utterance, words: (text) => (backend.said(text), utterance.words(text)) }
            },
            call: started.toClient ? delegateToClient : backend.call
          })
      return Effect.map(performance, backend.finish)
    })
    backstage.fork(turns.withPermits(1)(turn))
  }

  const detect = makeVad(24_000, {
    started() {
      bargeIns++
      voice.hush()
    },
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
    voice.play(span.start_ms)
    if (clockMs % billEveryMs === 0) emit("session.usage.updated", { usage: { seconds: clockMs / 1000 } })
  }

  const end = (reason: string) => {
    closed = true
    emit("session.closed", { reason, usage: { seconds: Math.ceil(clockMs / 1000) } })
  }

  const start = (session: Session): Refusal | undefined => {
    const tools = session.delegation?.type === "responses" ? (session.delegation.responses.tools ?? []) : []
    const actor = backstage.actorFor(tools.map((tool) => tool.name).filter(Predicate.isString))
    if (backstage.isArmed("refused_configuration") || actor.refusesConfiguration) {
      return ["invalid_value", "The simulator was asked to refuse this configuration."]
    }
    started = { session, actor, toClient: session.delegation?.type !== "responses" }
    for (const { content, role } of session.input ?? []) actor.recall(role, "text" in content[0] ? content[0].text : "")
    const expires_at = backstage.limit(7_200_000, () => end("expired"))
    return void emit("session.started", {
      session: { ...session, id: backstage.newId("live"), status: "active", expires_at }
    })
  }

  const handle = (request: Request): Refusal | void => {
    if (closed) return ["session_closed", "The session has closed."]
    if (request.type === "session.start") {
      return started === undefined ? start(request.session) : ["invalid_value", "The session has already started."]
    }
    if (started === undefined) return ["session_not_started", "The first event must be session.start."]
    if (started.toClient && request.type.startsWith("response.")) {
      return ["invalid_value", "This session delegates to its client, and has no backend."]
    }
    switch (request.type) {
      case "session.input_audio.append":
        detect(request.audio, silenceMs)
        for (inputBytes += request.audio.length; inputBytes >= frameBytes; inputBytes -= frameBytes) tick()
        return
      case "response.item.create":
        return backend.addItem(request)
      case "response.create": {
        const cue = backend.request()
        return Predicate.isString(cue) ? takeTurn(cue, true) : cue
      }
      case "session.close":
        return end("close_requested")
      default:
        if (request.delegation_id !== null && !clientDelegations.has(request.delegation_id)) {
          return ["invalid_value", "The delegation_id names no delegation to the client."]
        }
        if (unacknowledged.length >= maxPendingAppends) return ["too_many_appends", "Too many appends are waiting."]
        unacknowledged.push({ type: request.type, client_event_id: request.event_id })
        if (request.type === "session.commentary.append") {
          started.actor.recall("system", request.content)
          toSpeakAbout.add(request.delegation_id === null ? "request" : "tool_result")
        } else if (request.type === "session.instructions.append" && request.content.startsWith("Stop")) {
          bargeIns++
          voice.hush()
        }
    }
  }

  return serveTyped(backstage, {
    decode,
    handle,
    audioType: "session.input_audio.append",
    refuse: (error, client_event_id) => emit("error", { error: { ...error, client_event_id } })
  })
}
