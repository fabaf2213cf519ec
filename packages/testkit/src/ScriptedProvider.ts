/**
 * A provider that follows a script: it emits events, and checks what the session sends in between.
 */
import { Cause, Context, Deferred, Effect, Equal, Layer, Predicate, Queue } from "effect"
import { type ProviderCommand, type ToolAnswer, VoiceProvider } from "effect-duplex"
import type { Capabilities } from "effect-duplex/protocol"
import { cutUtf8, messageOf } from "#common/text"
import { type FakeConnection, type FakeEvent, FakeProvider } from "./FakeProvider.ts"
import { TestkitError } from "./TestkitError.ts"

type Input = ProviderCommand | { readonly type: "audio"; readonly pcm: Uint8Array }
type Of<Type> = Extract<Input, { readonly type: Type }>

/** A value that must be equal, or a test that must pass. Left out, anything of the right kind will do. */
type Match<A> = A | ((actual: A) => boolean)

export type Step =
  | { readonly emit: ReadonlyArray<FakeEvent> }
  | { readonly expect: Input["type"]; readonly description: string; readonly matches: (input: Input) => boolean }

const stallMs = 2000

const show = (value: unknown) =>
  cutUtf8(JSON.stringify(value, (_, item) => (item instanceof Uint8Array ? `${item.length} bytes` : item)) ?? "", 500)

const expecting =
  <Type extends Input["type"], A>(type: Type, pick: (input: Of<Type>) => A) =>
  (match?: Match<A>): Step => ({
    expect: type,
    description:
      match === undefined
        ? type
        : `${type} ${Predicate.isFunction(match) ? `that passes ${match.toString()}` : show(match)}`,
    matches(input) {
      if (input.type !== type || match === undefined) return input.type === type
      const actual = pick(input as Of<Type>)
      return Predicate.isFunction(match) ? match(actual) : Equal.equals(actual, match)
    }
  })

/** The steps of a script. */
export const Step = {
  emit: (...events: ReadonlyArray<FakeEvent>): Step => ({ emit: events }),
  expectAudio: expecting("audio", (input) => input.pcm),
  expectText: expecting("message", (input) => input.text),
  /** Matches the guidance. */
  expectTurn: expecting("turn", (input) => input.guidance),
  expectPlayout: expecting("playout", (input) => input.report),
  expectToolResult: expecting(
    "tool_result",
    ({ answer, callId }): { readonly callId: string; readonly answer: ToolAnswer } => ({ callId, answer })
  ),
  expectContext: expecting("context", ({ kind, text }) => ({ kind, text }))
}

/** What a session sends all the time is passed over, unless the script is waiting for just that. */
const isPassedOver = (input: Input, step: Extract<Step, { expect: unknown }>) => {
  if (input.type === "context" && input.text.startsWith('{"type":"tool.status"')) {
    return !step.matches(input) || step.description === "context"
  }
  return input.type !== step.expect && ["audio", "playout", "interrupt", "truncate", "configure"].includes(input.type)
}

const run = Effect.fnUntraced(function* (
  steps: ReadonlyArray<Step>,
  inputs: Queue.Dequeue<Input | undefined>,
  connection: FakeConnection
) {
  for (const [index, step] of steps.entries()) {
    if ("emit" in step) {
      yield* connection.emit(...step.emit)
      continue
    }
    const fail = (_tag: "Mismatch" | "Timeout" | "Ended", actual: string) => {
      const details = { step: index + 1, expected: step.description, actual }
      return new TestkitError({
        reason: { _tag },
        message: `Step ${details.step}: expected ${details.expected}, but got ${actual}`,
        ...details
      })
    }
    const input = yield* Queue.take(inputs).pipe(
      Effect.repeat({ while: (next) => next !== undefined && isPassedOver(next, step) }),
      Effect.timeoutOrElse({ duration: stallMs, orElse: () => fail("Timeout", `nothing for ${stallMs} ms`) })
    )
    if (input === undefined) return yield* fail("Ended", "the session's close")
    if (!step.matches(input)) return yield* fail("Mismatch", show(input))
  }
})

export class ScriptedProvider extends Context.Service<
  ScriptedProvider,
  {
    /** Waits for the script's end, and fails as the script did. */
    readonly completion: Effect.Effect<void, TestkitError>
  }
>()("effect-duplex/testkit/ScriptedProvider") {
  /** For one session. It is ready at once, unless the script emits `provider.ready` itself. */
  static readonly layer = (
    steps: ReadonlyArray<Step>,
    options?: { readonly capabilities?: Partial<Capabilities> }
  ): Layer.Layer<ScriptedProvider | VoiceProvider> =>
    Layer.effectContext(
      Effect.gen(function* () {
        const done = yield* Deferred.make<void, TestkitError>()
        const inputs = yield* Queue.unbounded<Input | undefined>()
        const saysReady = steps.some(
          (step) => "emit" in step && step.emit.some((event) => event.type === "provider.ready")
        )

        const perform = (connection: FakeConnection) =>
          Effect.andThen(
            saysReady ? Effect.void : connection.emit({ type: "provider.ready" }),
            run(steps, inputs, connection)
          ).pipe(
            Effect.onExit((exit) => Deferred.done(done, exit)),
            Effect.matchCauseEffect({
              onSuccess: () => connection.emit({ type: "provider.closed", reason: "script_complete", kind: "final" }),
              onFailure: (cause) =>
                connection.emit({
                  type: "provider.error",
                  code: "script_failed",
                  message: messageOf(Cause.squash(cause)),
                  recoverable: false
                })
            })
          )

        const fake = yield* Layer.build(
          FakeProvider.layer({
            autoReady: false,
            capabilities: { ...options?.capabilities, scripted: true },
            onConnect: (connection) => Effect.asVoid(Effect.forkScoped(perform(connection))),
            onAudio: (pcm) => Queue.offerUnsafe(inputs, { type: "audio", pcm }),
            onCommand: (command) => Effect.asVoid(Queue.offer(inputs, command)),
            onClose: () => Effect.andThen(Queue.offer(inputs, undefined), Effect.ignoreCause(Deferred.await(done)))
          })
        )
        return Context.make(ScriptedProvider, { completion: Deferred.await(done) }).pipe(
          Context.add(VoiceProvider, { ...Context.get(fake, VoiceProvider), id: "scripted" })
        )
      })
    )
}
