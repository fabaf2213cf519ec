/**
 * The types of a session. They import no implementation, so every part of the harness can use them.
 */
import type { Duration, Effect, Option, Schema, Stream } from "effect"
import type { G711 } from "effect-duplex/audio"
import type {
  AudioChunk,
  Capabilities,
  EventBody,
  EventReplayUnavailable,
  JournalError,
  MessagePart,
  ProviderError,
  SessionError,
  SessionEvent,
  StoreError
} from "effect-duplex/protocol"
import type { LogWriter } from "../EventStore.ts"
import type { Limits } from "../Limits.ts"
import type { Policy, Verdict } from "../Policy.ts"
import type { TextToSpeech } from "../TextToSpeech.ts"
import type { ProviderSettings } from "../VoiceProvider.ts"
import type { HostEvent, SessionControl, SessionEnd } from "./control.ts"
import type { Clip, Heard, Interruption, SpeechOptions } from "./speech.ts"

export type { SessionEnd }

export interface Options<Tools, R> {
  /** 1 to 128 letters, digits, hyphens or underscores. By default, the time and a random part. */
  readonly id?: string | undefined
  readonly instructions?: string | undefined
  readonly tools?: Tools | undefined
  /** The names of the tools that the model is offered until a handoff. Default: all. */
  readonly activeTools?: ReadonlyArray<string> | undefined
  /** Without one, every valid call runs. */
  readonly policy?: Policy<R> | undefined
  readonly voice?: string | undefined
  /** `["text"]` means no audio out. */
  readonly outputModalities?: ReadonlyArray<"audio" | "text"> | undefined
  /** Any JSON object, kept in `session.started`. Calls are found and erased by it. */
  readonly metadata?: object | undefined
  /** An earlier call in the store, such as this caller's last. The model starts out knowing its conversation. */
  readonly earlierSessionId?: string | undefined
  readonly audioRetention?: "full" | "metadata" | undefined
  /** With `false`, payment cards are stored like any other words. Default: the harness's, which is true. */
  readonly hideCards?: boolean | undefined
  readonly limits?: Partial<Limits> | undefined
  /** Such as `[OpenAiRealtime.settings({ speed: 1.2 })]`. They are not logged, so a resume needs them again. */
  readonly providerSettings?: ReadonlyArray<ProviderSettings> | undefined
  /**
   * Attaches to a call whose audio the vendor has, such as OpenAI's SIP or WebRTC. The session then neither takes nor
   * gives audio, and its end leaves the call open. A resume attaches to the call in its log.
   */
  readonly vendorCallId?: string | undefined
  /** Says that the caller's line carries G.711, so that a model which takes that gets and gives no more than 8 kHz. */
  readonly g711?: G711.Law | undefined
  /** Turns `session.vendorEvents` on. */
  readonly vendorEvents?: boolean | undefined
  /** Stands between this session and its store, as an agent's `redact` does. */
  readonly wrapWriter?: ((writer: LogWriter) => LogWriter) | undefined
}

/** A frame that the vendor sent, without keys or audio. */
export interface VendorEvent {
  /** From 1. A gap shows that the reader fell behind. */
  readonly sequence: number
  readonly sessionTimeMs: number
  readonly provider: string
  readonly frame: Schema.Json
}

/** A change of agent. What it leaves out stays as it is. */
export interface Handoff {
  /** A name for the log. */
  readonly agent?: string | undefined
  readonly instructions?: string | undefined
  /** Names from among the session's tools. */
  readonly tools?: ReadonlyArray<string> | undefined
}

/** Caller audio: 16-bit little-endian PCM, cut anywhere. A stream keeps the format that it began with. */
export interface AudioInput {
  readonly data: Uint8Array
  /** 8,000 to 96,000. Default 24,000, and 8,000 for G.711. */
  readonly sampleRate?: number | undefined
  /** 1 or 2. Default 1. */
  readonly channels?: number | undefined
  /** Default `microphone`. */
  readonly streamId?: string | undefined
  /** By default, where the last piece ended. A later one logs a gap in the capture. */
  readonly startSample?: number | undefined
  /** Default `pcm_s16le`. G.711 is stored as it is, and goes so to a model that takes it. */
  readonly encoding?: "pcm_s16le" | G711.Law | undefined
}

/** What a listener plays, or stops playing. */
export type Output =
  | { readonly type: "audio"; readonly chunk: AudioChunk }
  | { readonly type: "interrupted"; readonly streamId: string; readonly heardThroughSample: number }

export interface EventsOptions {
  readonly afterSequence?: number | undefined
  /** Whether to include audio events, which are most of the cost of reading. Default true. */
  readonly audio?: boolean | undefined
  /** Whether audio events carry their samples. Default false. */
  readonly pcm?: boolean | undefined
  /** Gives records as they are made, even if the store is away, and so some that a crash may lose. It gives no audio. */
  readonly unstored?: boolean | undefined
}

export interface PauseOptions {
  /** Whether words are left out too: transcripts, messages, keys, and what tools are given and return. Default false. */
  readonly words?: boolean | undefined
  /** The recording goes on only once each pause has been lifted by its name. Default `host`. */
  readonly name?: string | undefined
  /** Also deletes the audio and words that have been stored of this call. It implies `words`. */
  readonly discard?: boolean | undefined
}

/** A background task that has not settled. */
export interface LiveTask {
  readonly taskId: string
  readonly callId: string
  readonly status: "accepted" | "running"
}

export interface Stats {
  readonly sessionTimeMs: number
  /** The last sequence given out. */
  readonly recorded: number
  /** The last sequence that the store has accepted. */
  readonly stored: number
  readonly pendingAppends: number
  readonly pendingAudioBytes: number
  readonly heldAudioBytes: number
  readonly unreadOutputBytes: number
  readonly pendingCalls: number
  readonly liveTasks: number
  /** How long nothing has been said, played or worked on. */
  readonly idleMs: number
}

export type StartError = SessionError | StoreError | JournalError | ProviderError
type SendError = SessionError | ProviderError
type ReadError = SessionError | JournalError | StoreError | EventReplayUnavailable

/** After the end, whatever sends fails with `SessionError` (`Ended`), and whatever reads still works. */
export interface Session {
  readonly id: string
  /** What it was started with. After a resume it is what the log has. */
  readonly metadata: Schema.JsonObject
  /** The provider in use, and its capabilities. A failover changes them. */
  readonly provider: string
  readonly capabilities: Capabilities
  /** Waits until the vendor has acknowledged the configuration. */
  readonly ready: Effect.Effect<void, ProviderError>
  /** What a plugin needs beyond these operations: the live state, waits on it, and the floor. */
  readonly control: SessionControl

  /** Never waits. Audio sent before ready is held, and the buffer may be reused as soon as this returns. */
  readonly sendAudio: (audio: Uint8Array | AudioInput) => Effect.Effect<void, SessionError>
  /** `sendAudio` for a socket's or a device's callback: it acts at once, and returns the error instead of failing. */
  readonly sendAudioUnsafe: (audio: Uint8Array | AudioInput) => SessionError | undefined
  /** Adds a typed message from the caller, which the model answers. It waits for ready. */
  readonly sendText: (text: string) => Effect.Effect<void, SendError>
  /** `sendText`, with images and files. */
  readonly sendMessage: (parts: ReadonlyArray<MessagePart>) => Effect.Effect<void, SendError>
  /**
   * Asks the model to speak. `guidance` (1 to 4,000 characters) applies to that turn only, and is logged only if the
   * session is suspended before the turn is answered.
   */
  readonly requestTurn: (options?: {
    readonly guidance?: string | undefined
    readonly interruptible?: Interruption["interruptible"]
    readonly meanwhile?: Interruption["meanwhile"]
  }) => Effect.Effect<void, SendError>
  /** Plays a clip once the agent has finished, and waits until it has been heard. The model is told its `text`, if any. */
  readonly play: (
    clip: Clip,
    options?: SpeechOptions & { readonly text?: string | undefined }
  ) => Effect.Effect<Heard, SessionError>
  /** `play` for exact words, of up to 8,000 characters, in the voice of the text-to-speech service. */
  readonly say: (
    text: string,
    options?: SpeechOptions & { readonly voice?: string | undefined }
  ) => Effect.Effect<Heard, SendError, TextToSpeech>
  /** Gives the model `instructions`, silent `background`, or something to `say`. The result is the context's id. */
  readonly appendContext: (
    context: Omit<EventBody<"context.appended">, "type" | "contextId">
  ) => Effect.Effect<string, SendError>
  /** Changes the instructions and the tools. If the provider cannot, the session moves to a new connection. */
  readonly handOff: (change: Handoff) => Effect.Effect<void, SendError>
  /** Says what the player has really played. Without reports, the session assumes that audio plays as it arrives. */
  readonly reportPlayout: (
    report: Omit<EventBody<"playout.progress">, "type"> | Omit<EventBody<"playout.range">, "type">
  ) => Effect.Effect<void, SessionError>
  /** Logs something that the host saw or did. The model is not told. */
  readonly record: (event: HostEvent) => Effect.Effect<void, SessionError>
  /** Sends a frame of the vendor's own protocol to the provider in use. Only its type is logged, and it is not sent again. */
  readonly sendFrame: (frame: object) => Effect.Effect<void, SendError>
  /** Stops the agent's speech, and the host's if that may be interrupted. Tools and tasks go on. */
  readonly interrupt: Effect.Effect<void, SendError>

  /** Stores no audio of either side from now on. The call itself is unchanged. It waits until the pause is durable. */
  readonly pauseRecording: (options?: PauseOptions) => Effect.Effect<void, SessionError | JournalError>
  /** Lifts the pause of that name, if there is one. */
  readonly resumeRecording: (options?: Pick<PauseOptions, "name">) => Effect.Effect<void, SessionError | JournalError>

  /** Gives a person's verdict on a call that the policy asked about. */
  readonly decide: (callId: string, verdict: Verdict) => Effect.Effect<void, SessionError>
  readonly tasks: Effect.Effect<ReadonlyArray<LiveTask>>
  readonly cancelTask: (taskId: string, reason?: string) => Effect.Effect<void, SessionError>

  /**
   * The agent's audio and its interruptions, buffered from the start, for one consumer at a time. It never waits for
   * the store. It ends with the session, and fails if the session did.
   */
  readonly output: Stream.Stream<Output, SessionError | JournalError | ProviderError>
  /** A cheaper way to read `output` into a socket or a device. `sink` is called with each item, and must not block. */
  readonly forEachOutput: (
    sink: (item: Output) => void
  ) => Effect.Effect<void, SessionError | JournalError | ProviderError>
  /** The log, past and future, for any number of readers. A record shows only once the store has accepted it. */
  readonly events: (options?: EventsOptions) => Stream.Stream<SessionEvent, ReadError>
  /**
   * The vendor's raw frames, for one reader, if the option `vendorEvents` is set. Up to 4,096 unread frames or 8 MiB
   * are buffered, and then the oldest are dropped.
   */
  readonly vendorEvents: Stream.Stream<VendorEvent, SessionError>
  /** The log so far. */
  readonly history: (options?: EventsOptions) => Effect.Effect<ReadonlyArray<SessionEvent>, ReadError>
  /** Waits until everything recorded so far would outlive a power cut. It gives up after 10 seconds, and the call goes on. */
  readonly flush: Effect.Effect<void, JournalError>
  readonly stats: Effect.Effect<Stats>

  /** Ends the session, in bounded time, however often it is called. It fails only if the log is incomplete. */
  readonly close: (
    reason?: string,
    options?: { readonly by?: "host" | "client"; readonly error?: SessionError }
  ) => Effect.Effect<SessionEnd, JournalError>
  /**
   * Closes the session once the model's pending answers have been played, or after `timeout` (default 15 seconds). With
   * `unlessInterrupted`, a barge-in cancels the hang-up, and the result is `Option.none()`.
   */
  readonly hangUp: (options?: {
    readonly reason?: string | undefined
    readonly timeout?: Duration.Input | undefined
    readonly unlessInterrupted?: boolean | undefined
  }) => Effect.Effect<Option.Option<SessionEnd>, SessionError | JournalError>
  readonly awaitEnd: Effect.Effect<SessionEnd>
}
