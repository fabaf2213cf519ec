import { type Context, type Deferred, Effect, FiberMap } from "effect"
import type { SessionError, SessionEvent, ToolCall } from "effect-duplex/protocol"
import { invalid } from "#protocol/checks"
import type { Policy } from "../../Policy.ts"
import type { Session } from "../../model/session.ts"
import type { Tool } from "../../Tool.ts"
import type { Bounds } from "../base/limits.ts"
import type { Journal, Links } from "../journal/Journal.ts"
import type { ProviderLink } from "../link/ProviderLink.ts"

/** The host's code for a session, and what it runs with. */
export interface Toolbox {
  readonly tools: ReadonlyArray<Tool>
  readonly policy: Policy | undefined
  /** The services of whoever started the session. Handlers see these, and none of the session's own parts. */
  readonly services: Context.Context<never>
  /** The session as its host has it. It is set before any handler runs. */
  readonly session: Deferred.Deferred<Session>
  readonly bounds: Bounds
}

/** What a session's tool calls and tasks are run with. */
export interface ToolParts {
  readonly toolbox: Toolbox
  readonly journal: Journal["Service"]
  readonly link: ProviderLink["Service"]
}

/** The links of the next record of a call or a task. */
export const after = (work: { readonly call: ToolCall; readonly last: SessionEvent }): Links => ({
  correlationId: work.call.callId,
  causationId: work.last.id
})

/** Fibers by key, in the host's context. Each starts after a yield, so never inside a provider's callback. */
export class Fibers {
  readonly #fibers: FiberMap.FiberMap<string>
  readonly #services: Toolbox["services"]

  static readonly make = ({ services }: Toolbox) =>
    Effect.map(FiberMap.make<string>(), (fibers) => new Fibers(fibers, services))

  private constructor(fibers: FiberMap.FiberMap<string>, services: Toolbox["services"]) {
    this.#fibers = fibers
    this.#services = services
  }

  /** Ignores failures: only the log can fail here, and that ends the session, which settles all calls and tasks. */
  run(key: string, effect: Effect.Effect<unknown, unknown>): void {
    const fiber = Effect.runForkWith(this.#services)(Effect.andThen(Effect.yieldNow, Effect.ignore(effect)))
    FiberMap.setUnsafe(this.#fibers, key, fiber)
  }

  interrupt(key: string): void {
    for (const [each, fiber] of this.#fibers) if (each === key) fiber.interruptUnsafe()
  }

  interruptAll(): void {
    for (const [, fiber] of this.#fibers) fiber.interruptUnsafe()
  }
}

export const checkNames = (
  names: ReadonlyArray<string> | undefined,
  tools: ReadonlyArray<{ readonly name: string }>
): Effect.Effect<void, SessionError> => {
  const unknown = names?.find((name) => !tools.some((tool) => tool.name === name))
  return unknown === undefined
    ? Effect.void
    : Effect.fail(invalid(`The session has no tool called ${unknown}: give it all its tools at the start`))
}
