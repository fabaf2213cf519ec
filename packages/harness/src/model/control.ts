/**
 * What a plugin can see of a live session, and do to it, beyond the session's own operations.
 */
import type { Effect, Schema, Scope } from "effect"
import type { EventBody, JournalError, ProviderError, SessionError, SessionEvent } from "effect-duplex/protocol"

export interface SessionEnd {
  readonly reason: string
  readonly by: "host" | "client" | "harness"
  /** Set if something went wrong, or a budget was spent. */
  readonly error?: JournalError | ProviderError | SessionError | undefined
}

/** The records that the host's code may add. `plugin.recorded` is for whatever has no type of its own. */
export type HostEvent = EventBody<
  | "plugin.recorded"
  | "plugin.failed"
  | "guardrail.tripped"
  | "caller.prompted"
  | "key.pressed"
  | "client.resumable"
  | "phone.connected"
  | "phone.requested"
  | "phone.settled"
>

/** How a record relates to earlier ones: a tool call's id, and the id of the record that led to it. */
export interface Links {
  readonly correlationId?: string | undefined
  readonly causationId?: string | undefined
}

/** Something that the host asked of a phone line, and how it went. */
export interface LineRequest {
  readonly asked: SessionEvent<"phone.requested">
  readonly settled: SessionEvent<"phone.settled"> | undefined
}

/**
 * The call as it is now, folded from its log, and so the same after a resume. Times are in milliseconds of the session's
 * clock. One that is not known yet is `Infinity`.
 */
export interface SessionStatus {
  readonly nowMs: number
  /** That of the latest record, but for audio and the captions of speech. */
  readonly lastSequence: number
  /** False once the end has been asked for. */
  readonly isOpen: boolean
  /** Whether the end waits for last words, and whether the host's have been heard whole. */
  readonly isEnding: boolean
  readonly hasApologised: boolean
  readonly isConnected: boolean
  /** Whether the model has no turns, and sends one endless track. */
  readonly isContinuous: boolean
  /** Whether the vendor has the call's audio, as with OpenAI's SIP. */
  readonly vendorHasAudio: boolean

  /** Whether the caller is owed an answer, and when it is asked for again if none comes. */
  readonly isAnswerOwed: boolean
  readonly answerDueAtMs: number
  /** Whether an answer is under way, and whether the vendor has a response open. */
  readonly isAnswering: boolean
  readonly isResponding: boolean
  /** The tool calls whose outcome the model has not had. */
  readonly openCalls: number
  /** The same for background tasks. */
  readonly openTasks: number
  /** Whether there is such a call, or the vendor's backend is at work. */
  readonly isWorking: boolean
  readonly isRunning: (callId: string) => boolean

  readonly hasAgentSpoken: boolean
  /** When the speech that has been sent ends, by the clock. */
  readonly speechEndsAtMs: number
  /** When the agent will have been heard, by the player's reports too. */
  readonly agentDoneAtMs: number
  /** Whether speech has been sent that the player has not finished. */
  readonly hasUnheardSpeech: boolean
  /** Whether the host has speech playing or waiting, other than a hold sound. */
  readonly isHostSpeaking: boolean
  /** The same, or the agent's speech is being held back. */
  readonly hasSpeechWaiting: boolean
  /** Whether the caller may not interrupt. */
  readonly isFloorProtected: boolean

  /** When the caller last spoke or pressed a key. It lies ahead while they speak. */
  readonly callerActiveAtMs: number
  /** When their audio last came, with sound or without. */
  readonly callerSentAtMs: number
  /** When they made a sound that the model gave no sign of hearing, if they did. */
  readonly callerUnheardAtMs: number | undefined
  /** The `caller.prompted` records since their last sign of life. */
  readonly prompts: number

  /** Since when it is quiet with nothing owed. Background tasks may go on. */
  readonly pausedSinceMs: number
  /** Since when nothing has been said, pressed, played or worked on. */
  readonly idleSinceMs: number

  /** The pauses of the recording that have not been lifted. */
  readonly pauses: ReadonlyArray<{ readonly name: string; readonly words: boolean }>

  readonly lineRequests: ReadonlyArray<LineRequest>
  /** The request that occupies the phone line, such as a transfer. */
  readonly openLineRequest: LineRequest | undefined
  /** What the caller has heard of the agent's latest messages, up to now. */
  readonly heard: () => ReadonlyArray<{ readonly atMs: number; readonly text: string }>
  /** Whether a typed message with this `Session.MessageId` is among the latest 400. */
  readonly hasMessage: (messageId: number) => boolean
  /** The `data` of the latest `plugin.recorded` of that name. */
  readonly recorded: (name: string) => Schema.Json | undefined
}

/** What has to be different about an end. */
export interface Farewell {
  readonly reason?: string | undefined
  /** Runs first, with the line still open. It must end by itself. */
  readonly lastWords?: Effect.Effect<unknown> | undefined
}

export interface SessionControl {
  readonly state: SessionStatus
  /** Waits for the time that `dueAtMs` reads from the state. It is read again after each record, so keep it cheap. */
  readonly waitUntil: (dueAtMs: (state: SessionStatus) => number) => Effect.Effect<void>
  /** The same for a condition. It is not woken by time alone. */
  readonly waitFor: (holds: (state: SessionStatus) => boolean) => Effect.Effect<void>
  /** Makes every wait read its deadline again, after a change in something of your own. */
  readonly recheck: () => void
  /** `session.record` as a plain call. It gives nothing once the session has ended, and throws for an invalid event. */
  readonly record: <Event extends HostEvent>(event: Event, links?: Links) => SessionEvent<Event["type"]> | undefined

  /** Replaces the caller's audio by silence until then, for the model and the log. */
  readonly muteCaller: (untilMs: number) => void
  /**
   * `reportPlayout` for a player that tells of its position many times a second. A barge-in and a stream's end use it at
   * once, and otherwise the latest is logged once a second. One that says whether it is `playing` is logged at once.
   */
  readonly notePlayed: (streamId: string, playedThroughSample: number, playing?: boolean) => void
  /** The caller has done something that the log must not show, such as press a secret key. */
  readonly noteActivity: () => void
  /** Stops the model's speech, and not the host's. */
  readonly stopAgent: Effect.Effect<void>
  readonly stopHold: () => void
  /** Writes off the agent's speech that was sent and never played, and lets the model go on. */
  readonly dropUnheard: () => void
  /**
   * For the scope, holds each of the agent's utterances back until `allows` has passed its whole text. `drop` discards
   * it at once. It is `Unsupported` with a provider that has no turns, or has the audio.
   */
  readonly screenSpeech: <R>(
    allows: (text: string, drop: () => void) => Effect.Effect<boolean, never, R>
  ) => Effect.Effect<void, ProviderError, R | Scope.Scope>

  /** Succeeds as soon as the end is asked for, before it is over. */
  readonly ending: Effect.Effect<SessionEnd>
  /**
   * Calls `handler` once as the end is asked for, if the log still takes records. `modelFailed` says that the model cannot
   * go on. The result removes the handler.
   */
  readonly beforeEnd: (handler: (end: SessionEnd, modelFailed: boolean) => Farewell | undefined | void) => () => void
  /** Ends the session because the model cannot go on, after any failure message. */
  readonly fail: (reason: string, error: ProviderError) => void
  /** Lets go of the session and leaves its log open, for a resume. */
  readonly suspend: () => void
}
