/**
 * What a carrier's layer gives, and what it is given. The line, the log and the limits are the same for all of them.
 */
import type { Effect, Scope } from "effect"
import type { Session } from "effect-duplex"
import type { Resampler } from "effect-duplex/audio"
import type { ClientSocket } from "effect-duplex/bridge"
import type { HttpServerRequest, HttpServerResponse } from "effect/http"
import type { Line as Connection, Wire } from "#bridge/wire"
import type { CallHooks } from "#providers/attachedCall"
import type { PhoneCall, TransferResult } from "../Line.ts"
import type { DialResult } from "../Phone.ts"
import type { PhoneError } from "../PhoneError.ts"

/** One socket that carries a call's audio. A call has several in a row, if it is sent away and comes back. */
export interface CallStream {
  readonly call: PhoneCall
  /** What to leave on the machine that has answered. */
  readonly message?: string | undefined
  /** Whether the carrier opened it. */
  readonly isGenuine: Effect.Effect<boolean>
  readonly close: () => void
}

/** A carrier's wire. It can also play mu-law when there is no session. */
export interface PhoneWire extends Wire {
  readonly playUnlogged: (mulaw: Uint8Array) => void
}

/** What a carrier's wire has to work with. */
export interface Port {
  readonly connection: Omit<Connection<never>, "open">
  readonly resampler: Resampler["Service"]
  /** Says whether this was the socket's first. */
  readonly open: (stream: Omit<CallStream, "close">) => boolean
  readonly onKey: (key: string) => void
  /** The stream is over. Whether the call is too, only the carrier can say. */
  readonly onStop: () => void
}

export interface Transfer {
  /** Names the request in the log, for `Exchange.summaryOf`. It has only letters, digits, `-`, `_` and `.`. */
  readonly reference: string
  readonly to: string
  readonly ringMs: number
  readonly summary: string | undefined
  /** The calls that earlier transfers made. */
  readonly earlierCallIds: ReadonlyArray<string>
}

export interface Dial {
  readonly to: string
  readonly from: string | undefined
  readonly ringMs: number
  readonly parameters: Readonly<Record<string, string>>
  readonly message: string | undefined
  readonly detectsMachine: boolean
}

type Request = HttpServerRequest.HttpServerRequest
type Response = HttpServerResponse.HttpServerResponse

/** Our side, as a carrier's routes see it. */
export interface Exchange {
  readonly hasRoom: Effect.Effect<boolean>
  /** Runs a socket with the carrier's wire. */
  readonly serve: (socket: ClientSocket) => Effect.Effect<unknown>
  /** The summary of a transfer, from any node. */
  readonly summaryOf: (reference: string) => Effect.Effect<string | undefined>
  /** Runs a call whose audio the vendor has. With `accept` it still rings, and a failure leaves it to the carrier. */
  readonly attach: (call: PhoneCall, accept?: CallHooks["beforeAttach"]) => Effect.Effect<Session.Session, PhoneError>
  readonly onError: (error: unknown) => void
}

type Upgrade = (serve: Exchange["serve"]) => Effect.Effect<Response>

export interface Route {
  readonly maxFrameBytes: number
  readonly handle: (request: Request, upgrade: Upgrade) => Effect.Effect<Response>
}

/** How a call is controlled. What a carrier leaves out is `Unsupported`. */
export interface Control {
  /** How long a stream that was lost may take to come back. Default: the limit `resumeTimeout`. */
  readonly returnsWithinMs?: number
  /** Set if the carrier does not connect a call again by itself, so that one which we drop stays silent. */
  readonly connectsOnce?: boolean
  readonly isLive: (carrierCallId: string) => Effect.Effect<boolean, PhoneError>
  /** It succeeds for a call that is already over. */
  readonly hangUp: (carrierCallId: string, apologises: boolean) => Effect.Effect<void, PhoneError>
  readonly keys?: {
    /** Whether the stream ends for them, and a new one follows. */
    readonly leaveStream: boolean
    readonly send: (stream: CallStream, keys: string) => Effect.Effect<void, PhoneError>
  }
  readonly transfer?: {
    /** Set if the carrier only hands the call on, so that it can speak no summary. */
    readonly isBlind?: boolean
    readonly begin: (stream: CallStream, transfer: Transfer) => Effect.Effect<void, PhoneError>
    /** Waits for as long as it takes. It may run on another node than `begin`. */
    readonly outcome: (
      call: PhoneCall,
      transfer: Transfer
    ) => Effect.Effect<TransferResult & { readonly carrierCallId?: string | undefined }>
  }
  readonly dial?: {
    /** Gives the call's id, and the number that it shows. */
    readonly begin: (dial: Dial) => Effect.Effect<{ readonly carrierCallId: string; readonly from: string }, PhoneError>
    readonly outcome: (carrierCallId: string, dial: Dial) => Effect.Effect<DialResult["outcome"]>
    /** Stops the ringing. */
    readonly cancel: (carrierCallId: string) => Effect.Effect<void, PhoneError>
  }
}

export interface CarrierParts extends Control {
  /** Missing if the vendor has the audio. */
  readonly makeWire?: (port: Port) => Effect.Effect<PhoneWire, never, Scope.Scope>
  /** Called as a phone's layer is built. The result checks and answers the carrier's webhooks and sockets. */
  readonly connect: (exchange: Exchange) => Route["handle"]
}

/** Any node finds a call's log by this. */
export const sessionIdOf = (carrier: string, carrierCallId: string): string =>
  `${carrier}-${carrierCallId.replace(/[^\w-]/g, "-").slice(-100)}`
