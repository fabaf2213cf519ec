import { Predicate, Result, Schema } from "effect"
import type { ProviderCommand, ProviderEvent, ProviderListener, SocketClose, ToolAnswer } from "effect-duplex"
import type { Chunker } from "#audio/core"
import { decodeG711, g711Rate, type Law } from "#common/g711"
import type { ProviderError } from "effect-duplex/protocol"
import { decodeBase64 } from "#common/base64"
import { parseJson } from "#common/json"
import { excerpt, oneLine } from "#common/text"

/** Where a wire puts what follows from an input. Nothing in it is acted on until the wire has returned. */
export interface Outbox extends Pick<ProviderListener, "emit" | "emitAudio"> {
  readonly write: (frame: string) => void
  /** Asks for the socket to be closed. */
  readonly hangUp: (reason: string) => void
  /** Asks for a `tick` by this time. One may come sooner, after which the wire has to ask again. */
  readonly wakeAt: (at: number) => void
}

type Verdict = Pick<Extract<ProviderEvent, { type: "provider.closed" }>, "kind" | "finalized">

/**
 * A vendor's protocol as a state machine with no socket, clock or fiber: the same inputs always fill the outbox in the
 * same way. `now` is in milliseconds, from any start.
 */
export interface Wire {
  readonly open: (now: number) => void
  readonly receive: (frame: string, now: number) => void
  /** The frame that carries this audio. */
  readonly audio: (ms: number, base64: string, now: number) => string
  readonly command: (command: ProviderCommand, now: number) => ProviderError | undefined
  /** The host is sending a frame of its own. */
  readonly sent?: (frame: Schema.JsonObject) => void
  readonly tick: (now: number) => void
  /** Draws a frame from a quiet vendor, on a platform that cannot ping. Missing if the protocol has no way to. */
  readonly probe?: () => void
  /** Our side wants to end. The wire hangs up once its protocol allows. */
  readonly close: (reason: string, now: number) => void
  /** The socket is gone. The wire emits what it still holds, and says what kind of end this is. */
  readonly closed: (close: SocketClose) => Verdict
}

/** Deals with a frame, or says what is wrong with it. One that all connections share is given a connection's `state`. */
export type Handler<State = void> = (frame: unknown, now: number, state: State) => string | undefined

/** All connections share a schema's decoder, which is made at its first use. */
const decoders = new WeakMap<object, (frame: unknown) => Result.Result<unknown, Schema.SchemaError>>()

const decoderOf = (schema: Schema.Decoder<unknown>) => {
  const decode = decoders.get(schema) ?? Schema.decodeUnknownResult(schema)
  decoders.set(schema, decode)
  return decode
}

export const on =
  <A, State = void>(
    schema: Schema.Decoder<A>,
    handle: (frame: A, now: number, state: State) => string | void
  ): Handler<State> =>
  (frame, now, state) => {
    const decoded = decoderOf(schema)(frame)
    if (Result.isFailure(decoded)) return oneLine(decoded.failure.message)
    return handle(decoded.success as A, now, state) ?? undefined
  }

/** A field that a vendor may leave out or set to null. */
export const maybe = <S extends Schema.Top>(schema: S) => Schema.optional(Schema.NullOr(schema))

/** It names the fault and never quotes the frame, which may hold audio or private words. */
export const malformed = (out: Outbox, problem: string, frameType?: string) =>
  out.emit({
    type: "provider.diagnostic",
    diagnostic: {
      kind: "malformed_frame",
      problem: excerpt(problem, 500),
      ...(frameType !== undefined && { frameType })
    }
  })

/** Gives a frame to the handler for its type, and says whether there is one. A malformed frame is a diagnostic. */
export const route = <State = void>(
  out: Outbox,
  handlers: Readonly<Record<string, Handler<State>>>,
  frame: { readonly type: string },
  now: number,
  state?: State
) => {
  if (!Object.hasOwn(handlers, frame.type)) return false
  const problem = handlers[frame.type]?.(frame, now, state as State)
  if (problem !== undefined) malformed(out, problem, frame.type)
  return true
}

/** The rate of OpenAI's protocols, and their name for the format. */
export const rateOf = (g711: Law | undefined) => (g711 ? g711Rate : 24_000)
export const formatTypeOf = (g711: Law | undefined) =>
  g711 ? { mulaw: "audio/pcmu", alaw: "audio/pcma" }[g711] : "audio/pcm"

/** Adds a vendor's audio to a stream, or says what is wrong with it. */
export const emitAudio = (
  out: Pick<Outbox, "emitAudio">,
  stream: Chunker,
  base64: string,
  g711: Law | undefined
): string | undefined => {
  const bytes = decodeBase64(base64)
  if (bytes === undefined) return "its audio is not base64"
  const chunk = stream.push(g711 ? decodeG711(g711, bytes) : bytes, undefined, g711)
  if (chunk !== undefined) out.emitAudio(chunk)
  return undefined
}

/** A call's arguments from the text that the model wrote. Text that is not JSON stays text, and fails the call. */
export const argumentsOf = (text: string): Schema.Json =>
  text.trim() === "" ? {} : Result.getOrElse(parseJson(text), () => text)

/** What the model reads as the outcome of its call. */
export const answerJson = (answer: ToolAnswer): Schema.Json => {
  switch (answer.type) {
    case "completed":
      return answer.result
    case "accepted_task":
      return {
        status: "accepted_task",
        taskId: answer.taskId,
        note: "The work goes on in the background, and will report back."
      }
    case "failed":
      return { status: "failed", code: answer.code, error: answer.error }
    case "denied":
      return { status: "denied", reason: answer.reason }
  }
}

export const answerText = (answer: ToolAnswer): string => {
  const json = answerJson(answer)
  return Predicate.isString(json) ? json : JSON.stringify(json)
}

const framing = {
  instructions: "Follow these further instructions from now on:",
  background: "Background information. It needs no reply:",
  say: "Tell the caller about this, in your own words:"
}

/** Context for a wire that has one channel for all three kinds. */
export const framed = ({ kind, text }: { readonly kind: keyof typeof framing; readonly text: string }): string =>
  `${framing[kind]}\n${text}`

/** Reports a vendor's running total of billed seconds as what was added since the last one. */
export const makeMeter = (out: Outbox, model: () => string | undefined, billedBefore = 0) => {
  let billed = billedBefore
  return (total: number): number => {
    if (total <= billed) return billed
    out.emit({ type: "usage.duration", source: "response", model: model(), seconds: total - billed })
    return (billed = total)
  }
}

/** Passes on a vendor's `expires_at`, which is in seconds. */
export const announceExpiry = (out: Outbox, expiresAt: unknown): void => {
  if (Predicate.isNumber(expiresAt)) out.emit({ type: "provider.expiring", atMs: expiresAt * 1000 })
}

/** Gives what to call on each sign of work that makes no sound. It tells the session of one every 1.5 s at most. */
export const makeWorkSignal = (out: Pick<Outbox, "emit">) => {
  let toldAt = 0
  return {
    restart: (now: number) => void (toldAt = now),
    working(now: number) {
      if (now - toldAt < 1500) return
      toldAt = now
      out.emit({ type: "response.working" })
    }
  }
}
