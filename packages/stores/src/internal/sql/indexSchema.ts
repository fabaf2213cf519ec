/**
 * The tables for search and notes. The database itself gives each session a row in `duplex_index` and deletes it again,
 * so the index also follows the nodes of a release that knows nothing of it.
 *
 * A row with a `ticket` is waiting to be indexed. Every change that calls for that draws a new random ticket, and an
 * indexer stores its result only if the ticket is still the one that it started from.
 */
import type { SqlClient } from "effect/sql"
import { takeSteps } from "./schema.ts"

/** A new ticket, in both dialects. */
export const newTicket = "CAST(random() AS DOUBLE PRECISION)"

/** Where a row of `duplex_sessions` comes in a list. A log with no record has no start, and comes last. */
export const startOf = (row: string) => `CASE WHEN ${row}.last_sequence = 0 THEN 0 ELSE ${row}.started_at_ms END`

const tables = (sessionId: string) => [
  `CREATE TABLE duplex_index (
    session_id ${sessionId} PRIMARY KEY,
    started_at_ms DOUBLE PRECISION NOT NULL,
    ticket DOUBLE PRECISION,
    noted TEXT,
    terms TEXT,
    summary TEXT,
    words TEXT
  )`,
  "CREATE INDEX duplex_index_waiting ON duplex_index (started_at_ms, session_id) WHERE ticket IS NOT NULL",
  "CREATE INDEX duplex_index_by_start ON duplex_index (started_at_ms, session_id) WHERE terms IS NOT NULL",
  "CREATE INDEX duplex_index_by_notes ON duplex_index (noted, started_at_ms, session_id) WHERE noted IS NOT NULL",
  // While this table has a row, sessions from before the index with an id above `after_id` may be missing from it.
  "CREATE TABLE duplex_index_backlog (after_id TEXT NOT NULL)",
  `CREATE TABLE duplex_notes (
    session_id ${sessionId} NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    note TEXT NOT NULL,
    PRIMARY KEY (session_id, name)
  )`
]

const enqueue = (table: string, id: string, start: string) =>
  `INSERT INTO ${table} (session_id, started_at_ms, ticket) VALUES (${id}, ${start}, ${newTicket})
    ON CONFLICT (session_id) DO UPDATE SET started_at_ms = excluded.started_at_ms, ticket = excluded.ticket`

/** A session is queued when it is made, and again with its first batch, which sets its start. No other write pays. */
const triggers = (action: string) => [
  `CREATE TRIGGER duplex_index_created AFTER INSERT ON duplex_sessions FOR EACH ROW ${action}`,
  `CREATE TRIGGER duplex_index_started AFTER UPDATE OF started_at_ms ON duplex_sessions
    FOR EACH ROW WHEN (OLD.last_sequence = 0) ${action}`,
  "INSERT INTO duplex_index_backlog SELECT '' WHERE EXISTS (SELECT 1 FROM duplex_sessions)"
]

/** Where each after-call hook starts. */
const hooks = `CREATE TABLE duplex_hooks (
  name TEXT PRIMARY KEY,
  ended_since_ms DOUBLE PRECISION NOT NULL,
  started_since_ms DOUBLE PRECISION NOT NULL
)`

const postgres = [
  [
    // Live calls wait while this step wants or holds its lock on `duplex_sessions`.
    "SET LOCAL lock_timeout = '1s'",
    "SET LOCAL idle_in_transaction_session_timeout = '2s'",
    ...tables('TEXT COLLATE "C" REFERENCES duplex_sessions ON DELETE CASCADE'),
    "ALTER TABLE duplex_index ADD COLUMN keys INTEGER[]",
    // Hashes do not compress, and statistics would keep samples of erased calls.
    `ALTER TABLE duplex_index ALTER keys SET STORAGE EXTERNAL, ALTER keys SET STATISTICS 0,
      ALTER terms SET STATISTICS 0, ALTER summary SET STATISTICS 0, ALTER words SET STATISTICS 0`,
    "ALTER TABLE duplex_notes ALTER note SET STATISTICS 0",
    "CREATE INDEX duplex_index_by_keys ON duplex_index USING gin (keys) WHERE keys IS NOT NULL",
    // It runs as its owner, so that a role with rights to the older tables alone can still write calls.
    `CREATE FUNCTION duplex_index_enqueue() RETURNS trigger LANGUAGE plpgsql
      SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $body$ BEGIN
        EXECUTE format('${enqueue("%I.duplex_index", "$1", "$2")}', TG_TABLE_SCHEMA) USING NEW.id, ${startOf("NEW")};
        RETURN NULL;
      END $body$`,
    "REVOKE ALL ON FUNCTION duplex_index_enqueue() FROM PUBLIC",
    ...triggers("EXECUTE FUNCTION duplex_index_enqueue()")
  ],
  [hooks]
]

const sqlite = [
  [
    ...tables("TEXT"),
    ...triggers(`BEGIN ${enqueue("duplex_index", "NEW.id", startOf("NEW"))}; END`),
    // A foreign key would act only on the connections that turn those on.
    `CREATE TRIGGER duplex_index_deleted AFTER DELETE ON duplex_sessions FOR EACH ROW BEGIN
      DELETE FROM duplex_index WHERE session_id = OLD.id;
      DELETE FROM duplex_notes WHERE session_id = OLD.id;
    END`
  ],
  [hooks]
]

/**
 * Brings these tables up to date. A step that has been released never changes. A version that this release does not
 * know is accepted, so a later step must leave the tables usable by the releases before it.
 */
export const migrateIndex = (sql: SqlClient.SqlClient, isPostgres: boolean) =>
  takeSteps(sql, isPostgres, "duplex_index_migrations", isPostgres ? postgres : sqlite)
