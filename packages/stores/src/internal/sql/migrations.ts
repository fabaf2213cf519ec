/**
 * The tables. Each step takes them from one version to the next, and one that has been released never changes.
 */

interface Dialect {
  readonly bytes: string
  readonly text: string
  /** The type of a column that names a session. */
  readonly session: string
}

const logs = ({ bytes, text }: Dialect) => [
  `CREATE TABLE duplex_sessions (
      id ${text} PRIMARY KEY,
      epoch INTEGER NOT NULL,
      writer TEXT,
      writer_seen_at_ms DOUBLE PRECISION NOT NULL,
      last_sequence INTEGER NOT NULL,
      provider TEXT,
      audio_retention TEXT,
      started_at_ms DOUBLE PRECISION NOT NULL,
      duration_ms DOUBLE PRECISION,
      end_reason TEXT
    )`,
  "CREATE INDEX duplex_sessions_by_start ON duplex_sessions (started_at_ms, id)",
  "CREATE INDEX duplex_sessions_unended ON duplex_sessions (started_at_ms, id) WHERE end_reason IS NULL",
  `CREATE TABLE duplex_events (
      session_id ${text} NOT NULL,
      sequence INTEGER NOT NULL,
      type TEXT NOT NULL,
      record TEXT NOT NULL,
      pcm ${bytes},
      PRIMARY KEY (session_id, sequence)
    )`,
  // A fleet's commands, on their way to the node that has the call.
  "CREATE TABLE duplex_commands (id TEXT PRIMARY KEY, session_id TEXT NOT NULL, command TEXT, outcome TEXT, sent_at_ms DOUBLE PRECISION NOT NULL)"
]

/**
 * 0.2.0 made some or all of these tables under version 1, with triggers and with versions of their own. Only the rows of
 * unended sessions are changed, so that this is quick on a large database. `isIndexed` says that every session is in
 * `duplex_index` already.
 */
const searchAndBuckets = ({ bytes, session }: Dialect, isIndexed: boolean) => [
  ...["checksum INTEGER", "object TEXT", "object_from INTEGER"].map(
    (each) => `ALTER TABLE duplex_events ADD COLUMN ${each}`
  ),
  `CREATE TABLE IF NOT EXISTS duplex_index (
    session_id ${session} PRIMARY KEY,
    started_at_ms DOUBLE PRECISION NOT NULL,
    ticket DOUBLE PRECISION,
    noted TEXT,
    terms TEXT,
    summary TEXT,
    words TEXT
  )`,
  "CREATE INDEX IF NOT EXISTS duplex_index_waiting ON duplex_index (started_at_ms, session_id) WHERE ticket IS NOT NULL",
  "CREATE INDEX IF NOT EXISTS duplex_index_by_start ON duplex_index (started_at_ms, session_id) WHERE terms IS NOT NULL",
  "CREATE INDEX IF NOT EXISTS duplex_index_by_notes ON duplex_index (noted, started_at_ms, session_id) WHERE noted IS NOT NULL",
  `CREATE TABLE IF NOT EXISTS duplex_notes (
    session_id ${session} NOT NULL,
    name TEXT NOT NULL,
    version INTEGER NOT NULL,
    note TEXT NOT NULL,
    PRIMARY KEY (session_id, name)
  )`,
  `CREATE TABLE IF NOT EXISTS duplex_hooks (
    name TEXT PRIMARY KEY,
    ended_since_ms DOUBLE PRECISION NOT NULL,
    started_since_ms DOUBLE PRECISION NOT NULL
  )`,
  `CREATE TABLE IF NOT EXISTS duplex_packs (
    session_id ${session} NOT NULL,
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
  `CREATE TABLE IF NOT EXISTS duplex_moves (
    session_id ${session} PRIMARY KEY,
    through INTEGER NOT NULL,
    mover TEXT,
    held_until_ms DOUBLE PRECISION NOT NULL
  )`,
  "CREATE TABLE IF NOT EXISTS duplex_unused_objects (object TEXT PRIMARY KEY, session_id TEXT NOT NULL, due_at_ms DOUBLE PRECISION NOT NULL)",
  `ALTER TABLE duplex_sessions ADD COLUMN ticket DOUBLE PRECISION ${isIndexed ? "" : "DEFAULT 1"}`,
  "UPDATE duplex_sessions SET ticket = 1, started_at_ms = CASE last_sequence WHEN 0 THEN 0 ELSE started_at_ms END WHERE end_reason IS NULL",
  "DELETE FROM duplex_index WHERE session_id IN (SELECT id FROM duplex_sessions WHERE end_reason IS NULL)",
  "CREATE INDEX duplex_sessions_waiting ON duplex_sessions (started_at_ms, id) WHERE ticket IS NOT NULL",
  ...["index_backlog", "index_migrations", "pack_migrations"].map((name) => `DROP TABLE IF EXISTS duplex_${name}`)
]

const marks = ["CREATE TABLE IF NOT EXISTS duplex_marks (name TEXT PRIMARY KEY, text TEXT NOT NULL)"]

const pg = {
  bytes: "BYTEA",
  text: 'TEXT COLLATE "C"',
  session: 'TEXT COLLATE "C" REFERENCES duplex_sessions ON DELETE CASCADE'
}

export const postgresSteps = (isIndexed: boolean) => [
  logs(pg),
  [
    // Another schema on the path may hold another store.
    "SELECT set_config('search_path', relnamespace::regnamespace::text, true) FROM pg_class WHERE oid = 'duplex_sessions'::regclass",
    "DROP FUNCTION IF EXISTS duplex_index_enqueue(), duplex_release_object(), duplex_strip_packs() CASCADE",
    ...searchAndBuckets(pg, isIndexed),
    // Hashes and samples do not compress, and statistics would keep parts of erased calls.
    "ALTER TABLE duplex_index ADD COLUMN IF NOT EXISTS keys INTEGER[]",
    `ALTER TABLE duplex_index ALTER keys SET STORAGE EXTERNAL, ALTER keys SET STATISTICS 0,
      ALTER terms SET STATISTICS 0, ALTER summary SET STATISTICS 0, ALTER words SET STATISTICS 0`,
    "ALTER TABLE duplex_notes ALTER note SET STATISTICS 0",
    "ALTER TABLE duplex_events ALTER pcm SET STORAGE EXTERNAL, ALTER pcm SET STATISTICS 0, ALTER record SET STATISTICS 0",
    // A piece that fits in a page stays in its row. Stored apart, small pieces take a fifth more room.
    "ALTER TABLE duplex_events SET (toast_tuple_target = 8160)",
    "CREATE INDEX IF NOT EXISTS duplex_index_by_keys ON duplex_index USING gin (keys) WHERE keys IS NOT NULL"
  ],
  [
    ...marks,
    "ALTER TABLE duplex_packs ALTER records SET STATISTICS 0, ALTER pcm SET STATISTICS 0",
    "ALTER TABLE duplex_commands ALTER command SET STATISTICS 0, ALTER outcome SET STATISTICS 0",
    // Giving a column the type that it has drops the samples that were taken of it earlier, and rewrites nothing.
    "ALTER TABLE duplex_events ALTER record TYPE TEXT, ALTER pcm TYPE BYTEA",
    "ALTER TABLE duplex_packs ALTER records TYPE TEXT, ALTER pcm TYPE BYTEA",
    "ALTER TABLE duplex_commands ALTER command TYPE TEXT, ALTER outcome TYPE TEXT",
    "ALTER TABLE duplex_events ALTER pcm SET STORAGE EXTERNAL"
  ]
]

const sqlite = { bytes: "BLOB", text: "TEXT", session: "TEXT" }

const triggers = "index_created index_started index_deleted pack_deleted pack_stripped packs_deleted session_stripped"

export const sqliteSteps = (isIndexed: boolean) => [
  logs(sqlite),
  [
    ...triggers.split(" ").map((name) => `DROP TRIGGER IF EXISTS duplex_${name}`),
    ...searchAndBuckets(sqlite, isIndexed)
  ],
  marks
]
