/**
 * A provider that does only what a test tells it to, and keeps all that it is sent.
 */
import { Context, Effect, Layer, type Scope } from "effect"
import { type ConnectOptions, type ProviderCommand, type ProviderEvent, VoiceProvider } from "effect-duplex"
import { Chunker } from "effect-duplex/audio"
import type { AudioChunk, Capabilities, ProviderError } from "effect-duplex/protocol"
import { turnBased } from "#protocol/capabilities"
import { tone } from "./internal/tone.ts"

export type FakeEvent = ProviderEvent | { readonly type: "audio.output"; readonly chunk: AudioChunk }

export interface FakeOptions {
  /** Whether it says that it is ready as it connects. Default true. */
  readonly autoReady?: boolean
  /** Whether it plays the caller's audio back, and repeats typed text as its own. Default false. */
  readonly echo?: boolean
  /** By default it takes turns, and supports everything. */
  readonly capabilities?: Partial<Capabilities>
  /** Default 24,000. */
  readonly inputSampleRate?: number
  /** These run inside the operations that they are named for, and can fail or hold them up. */
  readonly onConnect?: (connection: FakeConnection) => Effect.Effect<void, ProviderError, Scope.Scope>
  readonly onCommand?: (command: ProviderCommand, connection: FakeConnection) => Effect.Effect<void, ProviderError>
  readonly onClose?: (connection: FakeConnection) => Effect.Effect<void>
  readonly onAudio?: (pcm: Uint8Array) => void
}

export interface FakeConnection {
  readonly options: ConnectOptions
  readonly commands: ReadonlyArray<ProviderCommand>
  readonly audio: ReadonlyArray<Uint8Array>
  readonly isReleased: () => boolean
  readonly emit: (...events: ReadonlyArray<FakeEvent>) => Effect.Effect<void>
  /** Adds `ms` of a tone to an output stream, at 24 kHz. */
  readonly speak: (streamId: string, ms: number) => Effect.Effect<void>
}

export class FakeProvider extends Context.Service<
  FakeProvider,
  {
    readonly connections: ReadonlyArray<FakeConnection>
    /** The newest connection. It dies if there is none. */
    readonly latest: Effect.Effect<FakeConnection>
  }
>()("effect-duplex/testkit/FakeProvider") {
  static readonly layer = (options: FakeOptions = {}): Layer.Layer<FakeProvider | VoiceProvider> =>
    Layer.syncContext(() => {
      const connections: Array<FakeConnection> = []
      const latest = Effect.suspend(() => Effect.orDie(Effect.fromNullishOr(connections.at(-1))))
      return Context.make(FakeProvider, { connections, latest }).pipe(
        Context.add(VoiceProvider, makeProvider(options, connections))
      )
    })
}

const makeProvider = (options: FakeOptions, connections: Array<FakeConnection>): VoiceProvider["Service"] => {
  const inputSampleRate = options.inputSampleRate ?? 24_000
  return {
    id: "fake",
    capabilities: { ...turnBased, reconfigures: true, ...options.capabilities },
    inputSampleRate,
    connect: Effect.fnUntraced(function* (connectOptions, { emit, emitAudio }) {
      const commands: Array<ProviderCommand> = []
      const audio: Array<Uint8Array> = []
      const streams = new Map<string, Chunker>()
      let released = false

      const play = (streamId: string, pcm: Uint8Array, sampleRate: number) => {
        const stream = streams.get(streamId) ?? new Chunker(streamId, { sampleRate, channels: 1 })
        streams.set(streamId, stream)
        const chunk = stream.push(pcm)
        if (chunk !== undefined) emitAudio(chunk)
      }

      const connection: FakeConnection = {
        options: connectOptions,
        commands,
        audio,
        isReleased: () => released,
        emit: (...events) =>
          Effect.sync(() =>
            events.forEach((event) => (event.type === "audio.output" ? emitAudio(event.chunk) : emit(event)))
          ),
        speak: (streamId, ms) => Effect.sync(() => play(streamId, tone(ms), 24_000))
      }
      connections.push(connection)
      yield* Effect.addFinalizer(() => Effect.sync(() => void (released = true)))
      yield* options.onConnect?.(connection) ?? Effect.void
      if (options.autoReady !== false) emit({ type: "provider.ready", model: "fake" })

      return {
        sendAudio(pcm) {
          const copy = new Uint8Array(pcm)
          audio.push(copy)
          options.onAudio?.(copy)
          if (options.echo === true) play(`echo-${connectOptions.connection}`, copy, inputSampleRate)
        },
        send: Effect.fnUntraced(function* (command) {
          yield* options.onCommand?.(command, connection) ?? Effect.void
          commands.push(command)
          if (options.echo === true && command.type === "message") {
            emit({ type: "transcript", role: "assistant", text: command.text })
          }
        }),
        close: Effect.fnUntraced(function* (reason) {
          yield* options.onClose?.(connection) ?? Effect.void
          emit({ type: "provider.closed", reason, kind: "final", finalized: true })
        })
      }
    })
  }
}
