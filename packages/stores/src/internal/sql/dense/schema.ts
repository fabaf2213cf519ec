/**
 * The tables of the dense layout, which only a node that writes that layout creates. Triggers and foreign keys apply a
 * session's deletion or strip to them, so that works from older releases too.
 */
import { Effect } from "effect"
import type { SqlClient } from "effect/sql"
import { hasTable, takeSteps } from "../schema.ts"

const tables = (sessionId: string, bytes: string) => [
  `CREATE TABLE duplex_packs (
    session_id ${sessionId} NOT NULL,
    last_sequence INTEGER NOT NULL,
    first_sequence INTEGER NOT NULL,
    bytes INTEGER NOT NULL,
    records TEXT NOT NULL,
    pcm ${bytes},
    object TEXT,
    object_from INTEGER,
    object_to INTEGER,
    PRIMARY KEY (session_id, last_sequence)
  )`,
  `CREATE TABLE duplex_moves (
    session_id ${sessionId} PRIMARY KEY,
    through INTEGER NOT NULL,
    mover TEXT,
    held_until_ms DOUBLE PRECISION NOT NULL
  )`,
  "CREATE TABLE duplex_unused_objects (object TEXT PRIMARY KEY, session_id TEXT NOT NULL, due_at_ms DOUBLE PRECISION NOT NULL)"
]

const release = `INSERT INTO duplex_unused_objects VALUES (OLD.object, OLD.session_id, 0) ON CONFLICT (object) DO NOTHING`
const strip = `UPDATE duplex_packs SET pcm = NULL, object = NULL, object_from = NULL, object_to = NULL WHERE session_id = NEW.id`

const triggers = (onRelease: string, onStrip: string) => [
  `CREATE TRIGGER duplex_pack_deleted AFTER DELETE ON duplex_packs FOR EACH ROW WHEN (OLD.object IS NOT NULL) ${onRelease}`,
  `CREATE TRIGGER duplex_pack_stripped AFTER UPDATE OF object ON duplex_packs
    FOR EACH ROW WHEN (OLD.object IS NOT NULL AND NEW.object IS NULL) ${onRelease}`,
  `CREATE TRIGGER duplex_session_stripped AFTER UPDATE OF audio_retention ON duplex_sessions
    FOR EACH ROW WHEN (NEW.audio_retention = 'metadata' AND OLD.last_sequence > 0) ${onStrip}`
]

const postgresFunction = (name: string, statement: string) =>
  `CREATE FUNCTION ${name}() RETURNS trigger LANGUAGE plpgsql SET search_path FROM CURRENT
    AS $body$ BEGIN ${statement}; RETURN NULL; END $body$`

const postgres = [
  [
    // Live calls wait while this step wants or holds its lock on `duplex_sessions`.
    "SET LOCAL lock_timeout = '1s'",
    "SET LOCAL idle_in_transaction_session_timeout = '2s'",
    ...tables('TEXT COLLATE "C" REFERENCES duplex_sessions ON DELETE CASCADE', "BYTEA"),
    // Samples do not compress as they are, and statistics would keep parts of erased calls.
    "ALTER TABLE duplex_packs ALTER pcm SET STORAGE EXTERNAL, ALTER pcm SET STATISTICS 0, ALTER records SET STATISTICS 0",
    postgresFunction("duplex_release_object", release),
    postgresFunction("duplex_strip_packs", strip),
    ...triggers("EXECUTE FUNCTION duplex_release_object()", "EXECUTE FUNCTION duplex_strip_packs()")
  ]
]

const sqlite = [
  [
    ...tables("TEXT", "BLOB"),
    ...triggers(`BEGIN ${release}; END`, `BEGIN ${strip}; END`),
    `CREATE TRIGGER duplex_packs_deleted AFTER DELETE ON duplex_sessions FOR EACH ROW BEGIN
      DELETE FROM duplex_packs WHERE session_id = OLD.id;
      DELETE FROM duplex_moves WHERE session_id = OLD.id;
    END`
  ]
]

/** A step that has been released never changes, and a later one must leave the tables usable by the releases before it. */
export const migratePacks = (sql: SqlClient.SqlClient, isPostgres: boolean) =>
  takeSteps(sql, isPostgres, "duplex_pack_migrations", isPostgres ? postgres : sqlite)

const known = new WeakSet<SqlClient.SqlClient>()

/** Another node may make the tables at any time. */
export const hasPacks = (sql: SqlClient.SqlClient) =>
  known.has(sql)
    ? Effect.succeed(true)
    : Effect.map(hasTable(sql, "duplex_packs"), (found) => found && known.add(sql).has(sql))
