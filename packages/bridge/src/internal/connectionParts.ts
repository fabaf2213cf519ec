import type { Effect } from "effect"
import type { Session } from "effect-duplex"
import type { Calls, CarrierLeg, HostedCall } from "./calls.ts"
import type { Guard, Loss } from "./guard.ts"
import type { Bounds, Hook, Outcome } from "./host.ts"
import type { Inbox } from "./inbox.ts"
import type { Place } from "./places.ts"
import type { Resumes } from "./resumes.ts"
import type { Opening, Wire } from "./wire.ts"

/** What a bridge for phone calls does with a carrier's stream. */
export interface PhoneHooks<Request> {
  /** Gives the id of the call's session, or fails if the stream is not the carrier's. */
  readonly admit: (request: Request) => Effect.Effect<string, unknown>
  readonly onJoined: (request: Request, session: Session.Session) => void
  readonly legOf: (session: Session.Session) => CarrierLeg | undefined
}

/** What a connection needs of its bridge, with the host's hooks bound to its client. */
export interface Host<Request> {
  readonly bounds: Bounds
  readonly calls: Calls
  readonly resumes: Resumes
  readonly start: (request: Request) => Hook<Session.Session>
  readonly resume: ((sessionId: string) => Hook<Session.Session>) | undefined
  readonly phone: PhoneHooks<Request> | undefined
  readonly onStarted: (session: Session.Session) => Hook<unknown>
  readonly onError: (error: unknown) => void
  readonly onStartFailed: (error: unknown) => void
  readonly isOverloaded: Effect.Effect<boolean>
  readonly onAddressFull: Effect.Effect<void>
}

export type End = Loss & Partial<Outcome>

export interface Parts<Request> {
  readonly host: Host<Request>
  readonly place: Place
  readonly guard: Guard
  readonly inbox: Inbox
  readonly wire: Wire
  /** Sends the last words, and closes. */
  readonly part: (loss: Loss) => void
}

/** The call that a connection has asked for, and got. */
export interface Opened<Request> {
  readonly call: HostedCall
  readonly token: string | undefined
  readonly asked: Opening<Request>
  readonly rank: number
}
