import { Effect, Stream } from "effect"
import { type ProviderConnection, type ProviderEvent, type Session, type Tool, VoiceProvider } from "effect-duplex"
import type { AudioChunk, EventReplayUnavailable, SessionEvent } from "effect-duplex/protocol"
import { TestkitError } from "../TestkitError.ts"
import { runTrajectory } from "../trajectory.ts"
import { same } from "./conformance.ts"

/** How long a model gets to do what it was asked. */
const patience = "20 seconds"

/** The first record after `afterSequence` that fits. The failure says `what` did not happen. */
export const expectRecord = (
  session: Session.Session,
  what: string,
  fits: (event: SessionEvent) => boolean,
  afterSequence = 0
) => {
  const missing = (_tag: "Ended" | "Timeout", why: string) =>
    new TestkitError({ reason: { _tag }, message: `Expected ${what}, but ${why}` })
  const ended = Effect.flatMap(session.awaitEnd, ({ error, reason }) =>
    missing("Ended", `the session ended: ${error?.message ?? reason}`)
  )
  return session.events({ afterSequence }).pipe(
    Stream.filter(fits),
    Stream.runHead,
    Effect.flatMap((found) => (found._tag === "Some" ? Effect.succeed(found.value) : ended)),
    Effect.timeoutOrElse({ duration: patience, orElse: () => missing("Timeout", `${patience} passed`) })
  )
}

/** What a provider did, before the session tidied it. */
interface Raw {
  readonly events: Array<ProviderEvent>
  readonly chunks: Array<Omit<AudioChunk, "data"> & { readonly samples: number }>
  connection?: ProviderConnection
}

const observe = (provider: VoiceProvider["Service"], raw: Raw, connection: number): VoiceProvider["Service"] => ({
  ...provider,
  connect: Effect.fnUntraced(function* (options, listener) {
    const emit: typeof listener.emit = (event) => (raw.events.push(event), listener.emit(event))
    const emitAudio: typeof listener.emitAudio = (chunk) => {
      const { data, ...position } = chunk
      raw.chunks.push({ ...position, samples: data.length / (2 * chunk.channels) })
      listener.emitAudio(chunk)
    }
    return (raw.connection = yield* provider.connect({ ...options, connection }, { ...listener, emit, emitAudio }))
  })
})

const checkNumbering = Effect.fnUntraced(function* (chunks: Raw["chunks"]) {
  const next = new Map<string, readonly [number, number]>()
  for (const { samples, sequence, startSample, streamId } of chunks) {
    const due = next.get(streamId) ?? [0, 0]
    yield* same(`the sequence and start of a chunk of ${streamId}`, [sequence, startSample], due)
    next.set(streamId, [sequence + 1, startSample + samples])
  }
})

const isFault = (event: SessionEvent) =>
  event.type === "provider.error" ||
  event.type.endsWith(".delivery_failed") ||
  (event.type === "provider.diagnostic" &&
    /invalid_provider_event|unclean_close/.test(JSON.stringify(event.diagnostic)))

export type CheckError = Session.StartError | EventReplayUnavailable

export type Drive = (session: Session.Session) => Effect.fn.Return<void, CheckError | TestkitError>

/** Holds a call with the provider in context, and then checks what must be true of every call. */
export const observedCall = Effect.fnUntraced(function* (
  options: { readonly tools?: ReadonlyArray<Tool.Tool> | undefined; readonly connection?: number },
  drive: Drive
) {
  const raw: Raw = { events: [], chunks: [] }
  const { history, report } = yield* runTrajectory({
    instructions: "This is a test. Do what the caller asks, and add nothing.",
    tools: options.tools ?? [],
    timeout: "2 minutes",
    // Asking again would hide an answer that the provider lost.
    limits: { answerTimeout: Infinity },
    drive: (session) => Effect.andThen(session.ready, Effect.fnUntraced(drive)(session))
  }).pipe(Effect.updateService(VoiceProvider, (provider) => observe(provider, raw, options.connection ?? 1)))

  yield* same("the errors and invalid events", history.filter(isFault), [])
  const life = raw.events.flatMap(({ type }) => (type === "provider.ready" || type === "provider.closed" ? [type] : []))
  yield* same("the connection's life", life, ["provider.ready", "provider.closed"])
  const last = raw.events.at(-1)
  yield* same("the last event", last?.type === "provider.closed" ? last.kind : last?.type, "final")
  yield* checkNumbering(raw.chunks)
  return { history, report, raw }
})
