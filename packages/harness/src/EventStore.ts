import { Context, Effect, type Scope, Stream } from "effect"
import { type LogFormat, type SessionEvent, StoreError } from "effect-duplex/protocol"
import type { Note, SessionPage, SessionQuery, SessionSummary } from "#history/search/model"
import { scan } from "#history/search/paging"
import { type HookStart, startByNotes } from "./internal/base/hookStart.ts"

export type { Note, SessionFilter, SessionPage, SessionQuery, SessionSummary } from "#history/search/model"
export type { HookStart }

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
  /**
   * Durably replaces records by these, of the same sequences, and deletes the samples that they had. It is safe to repeat.
   * Without it, what is found to be secret only after it was stored stays in the log.
   */
  readonly amend?: ((records: ReadonlyArray<LogFormat.StoredEvent>) => Effect.Effect<void, StoreError>) | undefined
  /** Called when somebody starts to wait for the next `flush`. A store that gathers writes then stops gathering. */
  readonly hurry?: (() => void) | undefined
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

/** Notes beside a log, which are deleted with it. `read` and `write` fail as `NotFound` if there is no such log. */
export interface StoreNotes {
  readonly read: (sessionId: string) => Effect.Effect<ReadonlyArray<Note>, StoreError>
  /** Atomically stores `note` if its `version` is one more than the stored note's, and returns whether it did. */
  readonly write: (sessionId: string, note: Note) => Effect.Effect<boolean, StoreError>
  /**
   * The start that is stored for the hook of this name. If there is none, it atomically stores `proposed`, moved back to
   * the oldest call that has a note of that name. By default the notes are read each time that a hook starts.
   */
  readonly hookStart?: (name: string, proposed: HookStart) => Effect.Effect<HookStart, StoreError>
}

/** Short texts that belong to the whole store, such as an erasure that is under way. A name is as a session's id. */
export interface StoreMarks {
  readonly names: Effect.Effect<ReadonlyArray<string>, StoreError>
  readonly read: (name: string) => Effect.Effect<string | undefined, StoreError>
  /** Durably stores the text. With `unlessThere`, it atomically leaves a mark that exists as it is. */
  readonly write: (
    name: string,
    text: string,
    options?: { readonly unlessThere?: boolean }
  ) => Effect.Effect<void, StoreError>
  readonly remove: (name: string) => Effect.Effect<void, StoreError>
}

/** What `Encryption.layer` adds to a store. The built-in stores have it already. */
export interface StoreEncryption {
  /** Fails if the store's key is missing, wrong or malformed. */
  readonly unlock: Effect.Effect<void, StoreError>
  /** For a call's text that is kept outside its log: encrypts it with the call's key, if that has one. */
  readonly seal: (sessionId: string, text: string) => Effect.Effect<string, StoreError>
  readonly unseal: (sessionId: string, text: string) => Effect.Effect<string, StoreError>
  /** Brings the store under the current key, and gives the calls to look at, each with what does that for it. */
  readonly renewals: Stream.Stream<readonly [sessionId: string, renew: Effect.Effect<boolean, StoreError>], StoreError>
}

/** What `EventStore.make` needs of a store. It has a default for each optional member. */
export interface StorePrimitives {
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
  /** The records in order, with their PCM if it was kept. With `pcm: false` a store may leave that out, and it may stop at `limit`. */
  readonly read: (
    sessionId: string,
    options?: { readonly afterSequence?: number; readonly pcm?: boolean; readonly limit?: number }
  ) => Stream.Stream<SessionEvent, StoreError>
  /** Every session, the newest first. */
  readonly list: Stream.Stream<SessionSummary, StoreError>
  /** Deletes a log. One that has not ended is refused as `WriterAlive`, unless its writer is known to be gone. */
  readonly remove: (sessionId: string) => Effect.Effect<void, StoreError>
  /** Takes the PCM out of a log, as if its retention had been `metadata`. One that has not ended is refused. */
  readonly strip: (sessionId: string) => Effect.Effect<void, StoreError>
  /** Set if a log whose writer is alive can never be taken over, so that no other process is worth waiting for. */
  readonly isExclusive?: boolean
  /** The sessions that have not ended, which each sweep reads. By default they are picked from `list`. */
  readonly unended?: Stream.Stream<SessionSummary, StoreError>
  /** A page of the sessions that match, the newest first. `Search` checks a query first. By default each log is read. */
  readonly query?: (query: SessionQuery) => Effect.Effect<SessionPage, StoreError>
  /** By default a log has no notes, and none can be written. */
  readonly notes?: StoreNotes
  /** Whether an after-call hook can run on it. By default, whether it has `notes`. */
  readonly keepsNotes?: boolean
  /** Fails as `NotFound` if nothing has been stored here yet, as when its address is mistyped. */
  readonly exists?: Effect.Effect<void, StoreError>
  /** Fails, within a few seconds, if a new log could not be written now. It leaves nothing behind. */
  readonly check?: Effect.Effect<void, StoreError>
  /** For a store whose `remove` can leave something of these calls behind: takes that out, or fails. An erase runs it last. */
  readonly purge?: (sessionIds: ReadonlyArray<string>) => Effect.Effect<void, StoreError>
  /** Where bytes of an erased call may still be, and what removes them. An erase passes it on. */
  readonly remains?: string
  /** Set if `query` finds a few matches without looking at every call. */
  readonly isIndexed?: boolean
  /** A writer's `amend`, for a log that has ended. By default it fails, so keys cannot be rotated. */
  readonly amend?: (sessionId: string, records: ReadonlyArray<LogFormat.StoredEvent>) => Effect.Effect<void, StoreError>
  /** Without them the store cannot be encrypted, and an erasure is not recorded before it starts. */
  readonly marks?: StoreMarks | undefined
  readonly encryption?: StoreEncryption | undefined
}

/** A store with every member that has a default. */
export interface WholeStore
  extends Required<Omit<StorePrimitives, "marks" | "encryption">>, Pick<StorePrimitives, "marks" | "encryption"> {
  readonly notes: Required<StoreNotes>
}

const refuse = (message: string) => () => Effect.fail(new StoreError({ reason: { _tag: "Unavailable" }, message }))

const noNotes: StoreNotes = { read: () => Effect.succeed([]), write: refuse("This store keeps no notes") }

const make = (store: StorePrimitives): WholeStore => {
  const notes = store.notes ?? noNotes
  const notesOf = (id: string) => Effect.catchReason(notes.read(id), "StoreError", "NotFound", () => Effect.succeed([]))
  const logs = { list: store.list, read: store.read.bind(store), notesOf }
  return {
    create: store.create.bind(store),
    takeOver: store.takeOver.bind(store),
    read: logs.read,
    list: store.list,
    remove: store.remove.bind(store),
    strip: store.strip.bind(store),
    isExclusive: store.isExclusive ?? false,
    unended: store.unended ?? Stream.filter(store.list, (log) => log.endReason === undefined),
    query: store.query?.bind(store) ?? ((query) => scan(logs, query)),
    notes: {
      read: notes.read.bind(notes),
      write: notes.write.bind(notes),
      hookStart: notes.hookStart?.bind(notes) ?? startByNotes(logs)
    },
    keepsNotes: store.keepsNotes ?? store.notes !== undefined,
    exists: store.exists ?? Effect.void,
    check: store.check ?? Effect.void,
    purge: store.purge?.bind(store) ?? (() => Effect.void),
    remains: store.remains ?? "Backups of the store keep erased calls until they are replaced",
    isIndexed: store.isIndexed ?? false,
    amend: store.amend?.bind(store) ?? refuse("This store cannot amend a log"),
    marks: store.marks,
    encryption: store.encryption
  }
}

/** Where session logs are kept. The harness orders, batches and limits writes, so a store does not have to. */
export class EventStore extends Context.Service<EventStore, WholeStore>()("effect-duplex/EventStore") {
  /** A whole store, from its primitives. */
  static readonly make = make
  /** The same as `make`. */
  static override readonly of = make
}
