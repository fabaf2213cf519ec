// The least that keeps a call: its samples, and the type and words of its events, written once a second.
import { createWriteStream } from "node:fs"
import { join } from "node:path"
import pg from "pg"

/** A second of the caller and four of the agent are 40 KB. A late timer writes early instead of overflowing. */
const bufferBytes = 64 * 1024

const inFolder = (folder) => (call) => {
  const file = createWriteStream(join(folder, String(call)))
  return (events, audio) => file.write(Buffer.concat([Buffer.from(events), audio]))
}

/** Ten times a second, one statement inserts what has come from all calls. The audio is not compressed. */
async function inPostgres(connectionString) {
  const pool = new pg.Pool({ connectionString, max: 2 })
  await pool.query(`
    CREATE TABLE seconds (call integer, second integer, events text, audio bytea, PRIMARY KEY (call, second));
    ALTER TABLE seconds ALTER COLUMN audio SET STORAGE EXTERNAL`)
  let values = []
  let rows = []
  setInterval(() => {
    if (rows.length > 0) void pool.query(`INSERT INTO seconds VALUES ${rows.join(", ")}`, values)
    values = []
    rows = []
  }, 100)
  return (call) => {
    let second = 0
    return (events, audio) => {
      const row = [call, ++second, events, Buffer.from(audio)]
      rows.push(`(${row.map((value) => `$${values.push(value)}`).join(", ")})`)
    }
  }
}

/** Gives what opens a call's log in `store`, a folder or the URL of a database. */
export async function logsIn(store) {
  const writerFor = store.startsWith("postgres") ? await inPostgres(store) : inFolder(store)
  let calls = 0
  return () => {
    const write = writerFor(++calls)
    const audio = Buffer.allocUnsafeSlow(bufferBytes)
    let length = 0
    let events = ""
    const flush = () => {
      write(events, audio.subarray(0, length))
      length = 0
      events = ""
    }
    const timer = setInterval(flush, 1000)
    return {
      addAudio(base64) {
        if (length + base64.length > bufferBytes) flush()
        length += audio.write(base64, length, "base64")
      },
      addEvent({ delta, transcript, type }) {
        events += `${JSON.stringify({ at: Date.now(), type, delta, transcript })}\n`
      },
      close() {
        clearInterval(timer)
        flush()
      }
    }
  }
}
