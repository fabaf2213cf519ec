import { Context, Effect, Layer, type Schema, type Scope } from "effect"
import type { G711 } from "effect-duplex/audio"
import type {
  AudioChunk,
  Capabilities,
  EventBody,
  MessagePart,
  ProviderError,
  ToolOutcome,
  ToolSpec
} from "effect-duplex/protocol"
import type { ReportedType } from "./model/reportedTypes.ts"

/** Something that happened before this connection. Tool calls and their results are `system` notes. */
export interface HistoryItem {
  readonly role: "user" | "assistant" | "system"
  readonly text: string
}

/** One provider's options for one session, as a function such as `OpenAiRealtime.settings` makes them. */
export interface ProviderSettings {
  readonly provider: string
  readonly settings: object
}

/** What a session asks of a new connection. */
export interface ConnectOptions {
  readonly sessionId: string
  /** Counts the session's connections from 1. Output stream ids must not repeat across them. */
  readonly connection: number
  readonly instructions?: string | undefined
  readonly voice?: string | undefined
  readonly outputModalities?: ReadonlyArray<"audio" | "text"> | undefined
  readonly tools: ReadonlyArray<ToolSpec>
  /** The conversation so far, the oldest first. The model is to know it, and not to answer it. */
  readonly history: ReadonlyArray<HistoryItem>
  /** The last connection's `provider.resumable` handle, which the provider may use in place of `history`. */
  readonly resumeHandle?: string | undefined
  /** Only for a provider that `attaches`. The vendor has the conversation, so `history` is only what came before it. */
  readonly vendorCallId?: string | undefined
  /** The caller's line carries this law of G.711. A provider that can use it both ways says so in its connection. */
  readonly g711?: G711.Law | undefined
  /** The session's settings for all providers. Each picks its own. */
  readonly providerSettings?: ReadonlyArray<ProviderSettings> | undefined
}

/** The answer to a tool call, as the model is to be told it. */
export type ToolAnswer =
  | ToolOutcome
  | { readonly type: "failed"; readonly code: string; readonly error: string }
  | { readonly type: "denied"; readonly reason: string }

/** Everything but audio that a session sends to a model. */
export type ProviderCommand =
  | { readonly type: "message"; readonly parts: ReadonlyArray<MessagePart>; readonly text: string }
  /** Asks the model to speak. `again` marks a retry: the provider should abandon any response to the last request. */
  | { readonly type: "turn"; readonly guidance?: string | undefined; readonly again?: boolean | undefined }
  | {
      readonly type: "tool_result"
      readonly callId: string
      readonly name: string
      readonly answer: ToolAnswer
      /** The model is to know the result, and is not asked to speak about it. */
      readonly noReply?: boolean | undefined
    }
  | ({ readonly type: "context" } & Omit<EventBody<"context.appended">, "type">)
  /** Only for a provider that `reconfigures`. All else stays as it is. */
  | ({ readonly type: "configure" } & Pick<ConnectOptions, "instructions" | "tools">)
  /** Stop generating. */
  | { readonly type: "interrupt" }
  /** The caller heard this stream only so far, and will hear no more of it. */
  | { readonly type: "truncate"; readonly streamId: string; readonly heardThroughSample: number }
  | { readonly type: "playout"; readonly report: EventBody<"playout.progress" | "playout.range"> }

/** What a model tells a session, audio aside. Most are logged as they are. */
export type ProviderEvent =
  | EventBody<ReportedType>
  /** The vendor has acknowledged the configuration. */
  | {
      readonly type: "provider.ready"
      readonly model?: string | undefined
      /** False if the model speaks only when it is asked to. */
      readonly answersSpeech?: boolean | undefined
      /** Set if the model may say nothing until its tool calls have their results. */
      readonly silentDuringCalls?: boolean | undefined
    }
  /**
   * A handle with which the vendor can resume the conversation as it now stands. An event without one withdraws the
   * last handle. It is not logged.
   */
  | { readonly type: "provider.resumable"; readonly handle?: string | undefined }
  /** The vendor will end this connection after a while, or at a time on the wall clock. It is not logged. */
  | { readonly type: "provider.expiring"; readonly inMs?: number | undefined; readonly atMs?: number | undefined }
  /** The caller is talking over the agent. The session works out what was heard. */
  | { readonly type: "barge_in" }
  /** The vendor no longer wants this call. */
  | { readonly type: "tool.withdrawn"; readonly callId: string }
  /** The vendor refused a result that it had been sent. */
  | { readonly type: "tool.delivery_failed"; readonly callId: string; readonly error: string }
  | {
      readonly type: "provider.closed"
      readonly reason: string
      /** `retryable`: a new connection may work. `final`: the conversation is over. `fatal`: it cannot go on. */
      readonly kind: "retryable" | "final" | "fatal"
      readonly finalized?: boolean | undefined
    }

/** Where a connection puts what the model does. These are plain calls that neither wait nor throw. */
export interface ProviderListener {
  readonly emit: (event: ProviderEvent) => void
  readonly emitAudio: (chunk: AudioChunk) => void
  /** Set only if someone wants to see the vendor's protocol. A frame must hold neither keys nor audio. */
  readonly onFrame?: ((from: "client" | "server", frame: Schema.Json) => void) | undefined
}

export interface ProviderConnection {
  /** Set if it has taken up the `g711` that it was offered. `sendAudio` then gets PCM at 8 kHz, and its G.711 as base64. */
  readonly g711?: G711.Law | undefined
  /** Set if it needs to know only where speech was cut, and not each `playout` report. */
  readonly ignoresPlayout?: boolean | undefined
  /**
   * Takes mono PCM at the provider's `inputSampleRate`, and the same bytes as base64. `pcm` is valid only until this
   * returns. It is synchronous because it runs for every frame.
   */
  readonly sendAudio: (pcm: Uint8Array, base64: string) => void
  /** Succeeds once the command has been taken, and before the model's answer to it is emitted. */
  readonly send: (command: ProviderCommand) => Effect.Effect<void, ProviderError>
  /** Sends a frame of the host's own, as it is. */
  readonly sendFrame?: ((frame: Schema.JsonObject) => Effect.Effect<void, ProviderError>) | undefined
  /** Ends the conversation gracefully, and emits the vendor's last events. The scope closes afterwards in any case. */
  readonly close: (reason: string) => Effect.Effect<void>
}

export interface Provider {
  readonly id: string
  readonly capabilities: Capabilities
  readonly inputSampleRate: number
  readonly connect: (
    options: ConnectOptions,
    listener: ProviderListener
  ) => Effect.Effect<ProviderConnection, ProviderError, Scope.Scope>
  /** Refuses settings that it does not take, before a session starts. */
  readonly checkSettings?: ((all: ReadonlyArray<ProviderSettings>) => Effect.Effect<void, ProviderError>) | undefined
  /** Fails if the vendor does not support one of the tools. A session calls it as it starts, with all its tools. */
  readonly checkTools?: ((tools: ReadonlyArray<ToolSpec>) => Effect.Effect<void, ProviderError>) | undefined
  /** Those to move on to when this one cannot start, reconnect or answer. */
  readonly fallbacks?: ReadonlyArray<Provider> | undefined
}

/** A voice model. A session sends nothing on a connection until that has emitted `provider.ready`. */
export class VoiceProvider extends Context.Service<VoiceProvider, Provider>()("effect-duplex/VoiceProvider") {
  /** Providers in order of preference. A session's `voice` is for the first, and the others use their own. */
  static readonly layerFailover = <const Layers extends readonly [AnyLayer, ...Array<AnyLayer>]>(
    ...layers: Layers
  ): Layer.Layer<VoiceProvider, Layer.Error<Layers[number]>, Layer.Services<Layers[number]>> =>
    Layer.effect(
      VoiceProvider,
      Effect.map(
        Effect.forEach(layers, (layer) => Effect.map(Layer.build(layer), Context.get(VoiceProvider))),
        (providers) => ({
          ...providers[0],
          fallbacks: providers.flatMap((each) => [each, ...(each.fallbacks ?? [])]).slice(1)
        })
      )
      // The compiler sees only the constraint, and not what each layer fails with and needs.
    ) as never
}

type AnyLayer = Layer.Layer<VoiceProvider, unknown, unknown>
