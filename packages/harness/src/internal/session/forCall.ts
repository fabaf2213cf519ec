/**
 * An agent that chooses its settings for each call, as an agent file and an eval's agent can.
 */
import { Cause, Effect, Predicate, Schema } from "effect"
import { withPrivateSpans } from "#common/spans"
import { messageOf, oneLine } from "#common/text"
import type { Tool } from "../../Tool.ts"
import { checker, invalid } from "../base/errors.ts"

/** Who is calling. None of it is proof: a number can be faked, and a browser can send any parameter. */
export interface Incoming {
  readonly via: "phone" | "browser" | "command"
  /** Phone numbers. */
  readonly from?: string | undefined
  readonly to?: string | undefined
  /** A carrier's custom parameters, or the query of a browser's URL. */
  readonly parameters: Readonly<Record<string, string>>
  /** Of a browser's request. */
  readonly headers?: Readonly<Record<string, string>> | undefined
}

/** What replaces the agent's own settings for one call. */
export interface Chosen {
  readonly instructions?: string | undefined
  readonly tools?: ReadonlyArray<Tool<unknown>> | undefined
  readonly activeTools?: ReadonlyArray<string> | undefined
  readonly metadata?: object | undefined
  readonly voice?: string | undefined
  readonly earlierSessionId?: string | undefined
}

export type ForCall<R = never> = (
  caller: Incoming
) => Chosen | undefined | Promise<Chosen | undefined> | Effect.Effect<Chosen | undefined, unknown, R>

const { Array: List, String, declare, optional } = Schema

// What the tools need is for the agent's own layer to provide, which nothing can check before they run.
export const AnyTool = declare((value): value is Tool => Predicate.hasProperty(value, "~prepare"), {
  expected: "a tool from Tool.make"
})

const fields = {
  instructions: optional(String),
  tools: optional(List(AnyTool)),
  activeTools: optional(List(String)),
  metadata: optional(declare(Predicate.isObject, { expected: "an object" })),
  voice: optional(String),
  earlierSessionId: optional(String)
}

const check = checker("result", Schema.Struct(fields))

const chooseWithin = "10 seconds"

/** `agent`, with what `forCall` chooses for this caller. */
export const chooseFor = <Agent extends object>(agent: Agent, forCall: ForCall | undefined, caller: Incoming) =>
  Effect.gen(function* () {
    const answer = forCall?.(caller)
    const given = (yield* Effect.isEffect(answer) ? answer : Effect.promise(async () => answer)) ?? {}
    const chosen = yield* check(given)
    const unknown = Object.keys(given).find((name) => !Object.hasOwn(fields, name))
    if (unknown !== undefined) {
      return yield* invalid(`it may give ${Object.keys(fields).join(", ")}, and not ${unknown}`)
    }
    const defined: typeof chosen = Object.fromEntries(Object.entries(chosen).filter(([, value]) => value !== undefined))
    // The agent's list names its own tools.
    return { ...agent, ...(chosen.tools && { activeTools: undefined }), ...defined } as Agent & typeof chosen
  }).pipe(
    Effect.timeoutOrElse({ duration: chooseWithin, orElse: () => invalid(`it took over ${chooseWithin}`) }),
    Effect.catchCause((cause) =>
      Cause.hasInterruptsOnly(cause)
        ? Effect.interrupt
        : invalid(`The agent's forCall failed: ${oneLine(messageOf(Cause.squash(cause)))}`)
    ),
    withPrivateSpans
  )
