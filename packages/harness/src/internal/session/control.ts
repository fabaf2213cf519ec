import { Effect, Result, Schema } from "effect"
import { EventBody } from "effect-duplex/protocol"
import { toJson } from "#common/json"
import { oneLine } from "#common/text"
import { invalid, providerError, sessionError } from "#protocol/checks"
import type { HostEvent, SessionControl } from "../../model/control.ts"
import type { Note } from "../journal/Journal.ts"
import { screenSpeech } from "../media/speechScreen.ts"
import { suspended } from "./ending.ts"
import type { SessionParts } from "./sessionParts.ts"
import { makeStatus } from "./status.ts"

const hostTypes = /^((plugin|phone)\.\w+|guardrail\.tripped|caller\.prompted|key\.pressed|client\.resumable)$/

/** A replay plays the host's audio with the model's, and copies the records about it. */
const replayedTypes = /^(host|floor)\./

const maxRecordedNames = 1000

const decoders = new Map<string, (event: unknown) => Result.Result<unknown, Schema.SchemaError>>(
  EventBody.members.map((member) => [
    member.fields.type.literal,
    Schema.decodeUnknownResult(member as Schema.Decoder<unknown>)
  ])
)

/** A detached copy of an event that the host may log. */
const checked = (given: HostEvent, { journal: { state }, plan: { bounds, provider } }: SessionParts): Note => {
  const type = String(given?.type)
  const mayAdd = hostTypes.test(type) || (provider.capabilities.scripted === true && replayedTypes.test(type))
  const decode = mayAdd ? decoders.get(type) : undefined
  if (decode === undefined) throw invalid(`The host cannot add a record of the type ${type}`)
  const json = Result.getOrThrowWith(toJson(given, bounds.maxTextBytes), ({ message }) =>
    invalid(`The record ${message}`)
  )
  const event = Result.getOrThrowWith(decode(json), ({ message }) =>
    invalid(`Invalid ${type}: ${oneLine(message)}`)
  ) as Note
  const { recorded } = state.host
  if (event.type === "plugin.recorded" && recorded?.size === maxRecordedNames && !recorded.has(event.name)) {
    throw sessionError("LimitExceeded", `A call's plugins may record under ${maxRecordedNames} names`)
  }
  return event
}

export const makeControl = (parts: SessionParts): SessionControl => {
  const { ending, floor: keeper, input, journal } = parts
  const { provider, toolbox } = parts.plan
  const state = makeStatus({ journal, state: journal.state, keeper, ending })
  keeper.listenToCaller()
  return {
    state,
    waitUntil: (dueAtMs) => journal.waitUntil(() => dueAtMs(state)),
    waitFor: (holds) => journal.waitUntil(() => (holds(state) ? 0 : Infinity)),
    recheck: () => journal.recheck(),
    record(event, links) {
      const note = checked(event, parts)
      // The record has the type of the event.
      return (state.isOpen ? journal.record(note, links) : undefined) as never
    },
    muteCaller: (untilMs) => void (input.mutedUntilMs = untilMs),
    notePlayed(streamId, sample, playing) {
      const isValid =
        typeof streamId === "string" && streamId.length <= 256 && Number.isSafeInteger(sample) && sample >= 0
      if (!isValid) throw invalid("A position is a stream's id and a whole number of samples from 0")
      if (!state.isOpen) return
      if (typeof playing !== "boolean") parts.audio.notePlayed(streamId, sample)
      else parts.audio.reportPlayout({ type: "playout.progress", streamId, playedThroughSample: sample, playing })
    },
    noteActivity: () => keeper.onKey(),
    stopAgent: Effect.ignore(Effect.flatMap(ending.whileOpen, () => keeper.interrupt(true))),
    stopHold: () => keeper.speaker.cut("hold"),
    dropUnheard: () => keeper.cutAgent(),
    screenSpeech(allows) {
      const endless = [provider, ...(provider.fallbacks ?? [])].find(
        (each) => each.capabilities.outputLifecycle === "continuous"
      )
      const why = endless
        ? `The provider ${endless.id} has no turns`
        : state.vendorHasAudio && "The vendor has this call's audio"
      return why
        ? providerError("Unsupported", `${why}, so its speech cannot be held back`)
        : screenSpeech(journal, keeper.gate, allows)
    },
    ending: ending.requested,
    beforeEnd: (handler) => ending.addHandler(handler, Effect.runForkWith(toolbox.services)),
    fail: (reason, error) => ending.request({ reason, by: "harness", error }, true),
    suspend: () => ending.request({ reason: suspended, by: "harness" })
  }
}
