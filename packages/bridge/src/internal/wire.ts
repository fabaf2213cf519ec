import type { Effect } from "effect"
import type { Session } from "effect-duplex"
import type { G711 } from "effect-duplex/audio"
import type { AudioChunk, SessionEvent } from "effect-duplex/protocol"

/** What a client asks for, once. */
export type Opening<Request> =
  | { readonly type: "start"; readonly request: Request; readonly resumable: boolean }
  /** A carrier's stream, for a phone call that may be new or under way. */
  | { readonly type: "join"; readonly request: Request }
  | {
      readonly type: "resume"
      readonly sessionId: string
      readonly resumeToken: string
      readonly afterSequence?: number | undefined
    }

/** A piece of a client's one mono stream. It is PCM unless it has an `encoding`. */
export interface CallerFrame {
  readonly data: Uint8Array
  readonly sampleRate: number
  readonly encoding?: G711.Law
}

export type PlayoutReport = Parameters<Session.Session["reportPlayout"]>[0]

export type Command = (session: Session.Session) => Effect.Effect<unknown, { readonly message: string }>

/** What a wire can do with its connection. */
export interface Connection<Request> {
  readonly maxFrameBytes: number
  /** See `ClientSocket`. */
  readonly playsAudio: boolean
  readonly send: (data: string | Uint8Array) => void
  /** Says whether this was the first. */
  readonly open: (opening: Opening<Request>) => boolean
  readonly isOpened: () => boolean
  /** Audio is held while the session starts, and dropped before that and after its end. */
  readonly audio: (audio: CallerFrame) => void
  /** Commands run in order, once there is a session. They must be small, and must not wait. */
  readonly command: (run: Command) => void
  /** A command that reports playout. */
  readonly played: (report: PlayoutReport) => void
  /** A typed message. It follows the commands and messages before it, and is skipped if the session has had its `id`. */
  readonly text: (text: string, id?: number) => void
  /** Ends the call for the client, in bounded time. What the client sends after that is dropped. */
  readonly stop: (reason?: string) => void
  readonly report: (error: unknown) => void
  /** Ends the connection, for a fault that it cannot go on from. */
  readonly lose: (reason: string, message?: string) => void
}

/** One protocol that clients speak. */
export interface Wire {
  readonly receive: (data: string | Uint8Array) => void
  readonly started: (session: Session.Session, resumeToken: string | undefined) => void
  readonly output: (item: Session.Output) => void
  /** Missing if the protocol carries no events. */
  readonly events?: { readonly audio: boolean; readonly send: (event: SessionEvent) => void }
  /** What the next connection must play first. */
  readonly unplayed?: { readonly chunks: ReadonlyArray<AudioChunk> } | undefined
  /** `id` is that of a typed message that was refused. */
  readonly error: (message: string, id?: number) => void
  readonly closed: (reason: string) => void
}
