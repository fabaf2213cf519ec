import { Context, type Effect } from "effect"
import type { Session } from "effect-duplex"
import type { Channel, ClientSocket } from "effect-duplex/bridge"
import type { ProviderError } from "effect-duplex/protocol"
import type { PhoneCall, TransferResult } from "./Line.ts"
import type { DialResult } from "./Phone.ts"
import type { PhoneError } from "./PhoneError.ts"

type Request<A = unknown> = Effect.Effect<A, PhoneError>

/**
 * The telephony service behind a `Phone`: its route, and the requests that control a call. A request that it leaves out is
 * `Unsupported`. The log, the limits, playout and resuming are the phone's, and the same for all carriers.
 */
export class Carrier extends Context.Service<
  Carrier,
  {
    /** Such as `twilio`. The ids of its sessions start with this. */
    readonly id: string
    /** Called as a phone starts. The result checks and answers the carrier's webhooks and sockets. */
    readonly route: (host: Carrier.Host) => Channel.Route["handle"]
    /** Set if its calls have no stream, and go to `Host.attach`. */
    readonly vendorHasAudio?: boolean
    /** Set if it does not open a stream again by itself, so that a call which we drop stays silent. */
    readonly connectsOnce?: boolean
    /** How long a stream that was lost may take to come back. Default: the limit `resumeTimeout`. */
    readonly reconnectsWithinMs?: number
    /** Asked while a call has no stream, to tell a hang-up from a lost connection. */
    readonly isLive: (carrierCallId: string) => Request<boolean>
    /** It succeeds for a call that is already over. With `apologises` the caller has had no goodbye. */
    readonly hangUp: (carrierCallId: string, apologises: boolean) => Request
    /** With `leaveStream`, the stream ends for the keys and a new one follows. */
    readonly keys?: { readonly leaveStream?: boolean; readonly send: (call: Carrier.LiveCall, keys: string) => Request }
    readonly transfer?: {
      /** Set if it only hands the call on, so that it can speak no summary. */
      readonly isBlind?: boolean
      readonly begin: (call: Carrier.LiveCall, transfer: Carrier.Transfer) => Request
      /** Waits for as long as it takes. It may run on another node than `begin`. */
      readonly outcome: (
        call: PhoneCall,
        transfer: Carrier.Transfer
      ) => Effect.Effect<TransferResult & { readonly carrierCallId?: string | undefined }>
    }
    readonly dial?: {
      /** Gives the call's id, and the number that it shows. */
      readonly begin: (dial: Carrier.Dial) => Request<Pick<PhoneCall, "carrierCallId" | "from">>
      readonly outcome: (carrierCallId: string, dial: Carrier.Dial) => Effect.Effect<DialResult["outcome"]>
      /** Stops the ringing. */
      readonly cancel: (carrierCallId: string) => Request
    }
  }
>()("effect-duplex/phone/Carrier") {}

export declare namespace Carrier {
  /** What a phone gives its carrier's route. */
  export interface Host {
    /** False while the node drains or is full. */
    readonly hasRoom: Effect.Effect<boolean>
    /** Runs a socket that carries a call's audio. A call may have several in a row, on any nodes. */
    readonly serve: (socket: ClientSocket, protocol: (stream: Stream) => Protocol) => Effect.Effect<unknown>
    /** The summary of a transfer, from any node. */
    readonly summaryOf: (reference: string) => Effect.Effect<string | undefined>
    /** Runs a call whose audio the vendor has. With `accept` it still rings, and a failure leaves it to the carrier. */
    readonly attach: (call: PhoneCall, accept?: Accept) => Request<Session.Session>
    readonly onError: (error: unknown) => void
  }

  /** Takes a ringing call before each connection. `frame` configures the session, and `scrub` takes keys out of a text. */
  export type Accept = (setup: {
    readonly model: string | undefined
    readonly frame: { readonly session?: object }
    readonly scrub: (text: string) => string
  }) => Effect.Effect<void, ProviderError>

  /** The frames of one socket. Audio is mu-law at 8 kHz. These run for every frame, so they are plain calls. */
  export interface Protocol {
    readonly receive: (frame: string | Uint8Array) => void
    /** Queues audio at the carrier. `utterance` changes when other speech begins. */
    readonly play: (mulaw: Uint8Array, utterance: string) => void
    /** Asks to be told when all before this has been played. */
    readonly mark: (name: string) => void
    /** Drops what is queued. */
    readonly clear: () => void
    readonly onSession?: (session: Session.Session) => void
  }

  /** What a protocol can do with its socket, and tell the phone. */
  export interface Stream {
    readonly send: (frame: string | Uint8Array) => void
    /**
     * Starts the call's session or resumes it, if `isGenuine` finds that the carrier opened this stream for this call.
     * `message` is for the machine that has answered a dial. Only a socket's first start counts, and gives true.
     */
    readonly start: (call: PhoneCall, isGenuine: boolean | Effect.Effect<boolean>, message?: string) => boolean
    /** The caller's mu-law, as bytes or base64. */
    readonly audio: (mulaw: Uint8Array | string) => void
    readonly key: (key: string) => void
    readonly played: (mark: string) => void
    /** The stream is over. Whether the call is too, `isLive` says. */
    readonly stop: () => void
    /** Tells `onError` of a bad frame. `refuse` also ends the stream, as for audio of another format. */
    readonly report: (problem: string) => void
    readonly refuse: (problem: string) => void
  }

  export interface LiveCall extends PhoneCall {
    readonly closeStream: () => void
  }

  export interface Transfer {
    /** Names the request in the log, for `Host.summaryOf`. It has only letters, digits, `-`, `_` and `.`. */
    readonly reference: string
    /** Digits, perhaps after a `+`, or a `sip:` or `sips:` address. It needs no escaping. */
    readonly to: string
    readonly ringMs: number
    readonly summary: string | undefined
    /** The calls that earlier transfers made. */
    readonly earlierCallIds: ReadonlyArray<string>
  }

  export interface Dial extends Pick<Transfer, "to" | "ringMs">, Pick<PhoneCall, "parameters"> {
    readonly from: string | undefined
    readonly message: string | undefined
    readonly detectsMachine: boolean
  }
}
