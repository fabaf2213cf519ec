import { Context, type Effect, type Schema, type Scope, type Stream } from "effect"
import type { LogFormat, SessionEvent, StoreError } from "effect-duplex/protocol"

/** The right to write one session's log. It ends with the scope that it was opened in. */
export interface LogWriter {
  /** 1 for a new session, and higher after each takeover. */
  readonly epoch: number
  /** The last sequence that was in the log when the writer was opened. */
  readonly lastSequence: number
  /**
   * Adds records that continue the log. Once it succeeds they can be read, and outlive this process. After a failure
   * the same batch may be sent again: what was already written is passed over.
   */
  readonly append: (batch: ReadonlyArray<LogFormat.StoredEvent>) => Effect.Effect<void, StoreError>
  /** Makes everything appended so far outlive a power cut. */
  readonly flush: Effect.Effect<void, StoreError>
  /** Set by a writer that does not store every record as it is given, such as a redaction. */
  readonly rewrites?:
    | {
        /** Whether this record of the latest batch was stored in another form. */
        readonly changed: (sequence: number) => boolean
        /** The form in which a record would be stored. Nothing is written. */
        readonly preview: (event: LogFormat.StoredEvent) => LogFormat.StoredEvent
      }
    | undefined
}

export interface SessionSummary {
  readonly sessionId: string
  readonly provider?: string | undefined
  readonly startedAtMs?: number | undefined
  readonly durationMs?: number | undefined
  readonly audioRetention?: "full" | "metadata" | undefined
  /** Missing while the call is live, or if its process died. */
  readonly endReason?: string | undefined
  /** Why the log could not be summed up. One bad log does not hide the others. */
  readonly problem?: string | undefined
  /** Set if the call ended over a fault, its log is damaged, or an after-call hook has failed for good. */
  readonly failed?: boolean | undefined
  readonly metadata?: Schema.JsonObject | undefined
  /** What the after-call hooks returned, by name. */
  readonly notes?: Schema.JsonObject | undefined
  /** The names of the after-call hooks that have failed for good. */
  readonly failedNotes?: ReadonlyArray<string> | undefined
}

/** A session must meet every condition that is given. */
export interface SessionFilter {
  /** It started at or after `sinceMs`, and before `untilMs`. */
  readonly sinceMs?: number | undefined
  readonly untilMs?: number | undefined
  readonly endReason?: string | undefined
  readonly failed?: boolean | undefined
  /** Whether its summary has a `problem`. */
  readonly damaged?: boolean | undefined
  /** A provider, an agent that it was handed to, or a tool that the model called, at any time in the call. */
  readonly provider?: string | undefined
  readonly agent?: string | undefined
  readonly tool?: string | undefined
  /** Values by path, such as `{ "customer.id": 42 }`. They are compared as text, and a list matches by any item. */
  readonly metadata?: { readonly [path: string]: string | number | boolean } | undefined
  /** The same for notes, whose paths start with the hook's name. */
  readonly notes?: { readonly [path: string]: string | number | boolean } | undefined
  /** Text that one message or note holds, in any letter case. */
  readonly text?: string | undefined
  /** It is a replay or a shadow run of the session with this id. */
  readonly copyOf?: string | undefined
  /** Matches sessions that have ended, are not evals, replays or shadow runs, and have no finished note of this name. */
  readonly awaitsNote?: string | undefined
}

export interface SessionQuery extends SessionFilter {
  readonly limit: number
  /** The `next` of the page before. */
  readonly after?: SessionPage["next"]
}

export interface SessionPage {
  readonly sessions: ReadonlyArray<SessionSummary>
  /** Missing on the last page. */
  readonly next?: { readonly startedAtMs: number; readonly sessionId: string } | undefined
}

/** How far an after-call hook has got with one session, and what it returned. */
export interface Note {
  readonly name: string
  /** 1 when it is first written, and one more with each write. */
  readonly version: number
  readonly attempts: number
  /** When the hook may be tried again. A finished note has none. */
  readonly dueAtMs?: number | undefined
  readonly value?: Schema.Json | undefined
  /** Why the last try failed. */
  readonly error?: string | undefined
  /** Set once the hook has used up its tries. */
  readonly failed?: boolean | undefined
}

/** Which calls an after-call hook is for. */
export interface HookStart {
  /** When it was first seen. It is for the calls that end at or after this time. */
  readonly endedSinceMs: number
  /** None of those calls started before this time. */
  readonly startedSinceMs: number
}

/** Where session logs are kept. The harness orders, batches and limits writes, so a store does not have to. */
export class EventStore extends Context.Service<
  EventStore,
  {
    /** Set if a log whose writer is alive can never be taken over, so that no other process is worth waiting for. */
    readonly isExclusive?: boolean | undefined
    /** Starts a log. An id that exists is refused, atomically. */
    readonly create: (sessionId: string) => Effect.Effect<LogWriter, StoreError, Scope.Scope>
    /**
     * Becomes the writer of a log that has not ended. A writer that may be alive is fenced off, or the takeover is
     * refused as `WriterAlive`. With `unlessAlive` it must be refused.
     */
    readonly takeOver: (
      sessionId: string,
      options?: { readonly unlessAlive?: boolean }
    ) => Effect.Effect<LogWriter, StoreError, Scope.Scope>
    /** The records in order, with their PCM if it was kept. With `pcm: false` a store may leave that out. */
    readonly read: (
      sessionId: string,
      options?: { readonly afterSequence?: number; readonly pcm?: boolean }
    ) => Stream.Stream<SessionEvent, StoreError>
    /** Every session, the newest first. */
    readonly list: Stream.Stream<SessionSummary, StoreError>
    /** The sessions that have not ended, for a store that can find them faster than `list`. Each sweep reads this. */
    readonly unended?: Stream.Stream<SessionSummary, StoreError> | undefined
    /**
     * A page of the sessions that match, the newest first. Call it through `Search`, which also works without `query`.
     */
    readonly query?: ((query: SessionQuery) => Effect.Effect<SessionPage, StoreError>) | undefined
    /** Notes beside a log, which are deleted with it. Both members fail as `NotFound` if there is no such log. */
    readonly notes?:
      | {
          readonly read: (sessionId: string) => Effect.Effect<ReadonlyArray<Note>, StoreError>
          /**
           * Atomically stores `note` if its `version` is one more than the stored note's, and returns whether it did.
           */
          readonly write: (sessionId: string, note: Note) => Effect.Effect<boolean, StoreError>
          /**
           * The start that is stored for the hook of this name. If there is none, it atomically stores `proposed`, moved
           * back to the oldest call that has a note of that name. Without this member, the notes are read at each start.
           */
          readonly hookStart?: ((name: string, proposed: HookStart) => Effect.Effect<HookStart, StoreError>) | undefined
        }
      | undefined
    /** Fails as `NotFound` if nothing has been stored here yet, as when its address is mistyped. */
    readonly exists?: Effect.Effect<void, StoreError> | undefined
    /** Fails, within a few seconds, if a new log could not be written now. It leaves nothing behind. */
    readonly check?: Effect.Effect<void, StoreError> | undefined
    /** Deletes a log. One that has not ended is refused as `WriterAlive`, unless its writer is known to be gone. */
    readonly remove: (sessionId: string) => Effect.Effect<void, StoreError>
    /** For a store whose `remove` can leave bytes in its files: takes them out, or fails. An erase runs it last. */
    readonly purge?: Effect.Effect<void, StoreError> | undefined
    /** Takes the PCM out of a log, as if its retention had been `metadata`. One that has not ended is refused. */
    readonly strip: (sessionId: string) => Effect.Effect<void, StoreError>
  }
>()("effect-duplex/EventStore") {}
