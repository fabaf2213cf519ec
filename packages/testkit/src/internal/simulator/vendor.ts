import { type Effect, type Fiber, Predicate, Result, type Schema } from "effect"
import { parseJson } from "#common/json"
import type { Fault } from "../../Scenario.ts"
import type { Actor } from "./actor.ts"

/** What the simulator gives the wire of one connection. */
export interface Backstage {
  readonly send: (frame: object, binary?: boolean) => void
  readonly close: (code: number, reason: string) => void
  /** Ids that do not repeat across the simulator's connections. */
  readonly newId: (prefix: string) => string
  /** Runs until the connection closes. */
  readonly fork: (effect: Effect.Effect<void>) => Fiber.Fiber<void>
  readonly actorFor: (tools: ReadonlyArray<string>) => Actor
  /** The URL that the client came by, or its path and query. */
  readonly url: string
  /** Conversations that another connection can resume, by their handles. */
  readonly conversations: Map<string, { readonly actor: Actor; readonly billedMs: () => number }>
  /** Runs `expire` about `earlyMs` before the connection's time limit, and returns that limit in Unix seconds. */
  readonly limit: (vendorMs: number, expire: (leftMs: number) => void, earlyMs?: number) => number
  readonly inject: (fault: Fault) => void
  /** Whether a fault that waits for its moment was asked for. Asking uses it up. */
  readonly isArmed: (fault: Fault) => boolean
  /** Whether a fault, or the scenario, asks for this configuration to be refused. */
  readonly refuses: (actor: Actor) => boolean
  /** Notes a frame that is not audio, or a refusal, for a test to look at. */
  readonly received: (frame: Schema.Json) => void
  readonly refused: (code: string, message: string) => void
}

/** The server's side of one protocol. It gives back what takes the client's frames. */
export type Vendor = (backstage: Backstage) => (frame: string) => void

/** Why a server will not do what it was asked, and the field at fault. */
export type Refusal = readonly [code: string, message: string, param?: string]

export const simulatedFailure = { code: "simulated_failure", message: "The simulator was asked to fail this response." }
export const refusedConfiguration: Refusal = ["invalid_value", "The simulator was asked to refuse this configuration."]

/** Takes the frames of a protocol whose requests have a `type` and an `event_id`, and are refused with an event. */
export const serveTyped =
  <Request extends { readonly type: string }>(
    backstage: Backstage,
    server: {
      readonly read: (frame: unknown) => Result.Result<Request, Refusal>
      readonly handle: (request: Request) => Refusal | void
      readonly audioType: Request["type"]
      readonly refuse: (error: object, eventId: string | null) => void
    }
  ) =>
  (text: string) => {
    const frame = Result.getOrUndefined(parseJson(text))
    const request = server.read(frame)
    if (frame !== undefined && Result.getOrUndefined(request)?.type !== server.audioType) backstage.received(frame)
    const refusal: Refusal | void = Result.isSuccess(request)
      ? server.handle(request.success)
      : frame === undefined
        ? ["invalid_json", "The frame is not JSON."]
        : request.failure
    if (!refusal) return
    const [code, message, param] = refusal
    const eventId =
      Predicate.hasProperty(frame, "event_id") && Predicate.isString(frame.event_id) ? frame.event_id : null
    backstage.refused(code, message)
    server.refuse({ type: "invalid_request_error", code, message, param }, eventId)
  }
