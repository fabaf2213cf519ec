import { tone } from "effect-duplex/testkit"
import { ended, log, output, said, started } from "../support/records.ts"

export const speech = (streamId, ms) =>
  output(streamId, ms, 0, { data: Buffer.from(tone(ms)).toString("base64"), audible: true })

/** The text of a log's file. */
const fileOf = (sessionId, { atMs = Date.now() - 1000, metadata, reason = "done" } = {}, ...steps) =>
  log({ ...started, metadata }, ...(steps.length > 0 ? steps : [said("user", `This is ${sessionId}`)]), {
    ...ended,
    reason
  })
    .map((record) => ({
      ...record,
      id: `${sessionId}:${record.sequence}`,
      sessionId,
      recordedAtMs: atMs + record.sessionTimeMs
    }))
    .map((record) => `${JSON.stringify(record)}\n`)
    .join("")

/** The files of a store in `.duplex`, from each call's id and the rest of `fileOf`'s arguments. */
export const storeOf = (calls) =>
  Object.fromEntries(Object.entries(calls).map(([id, rest]) => [`.duplex/${id}.jsonl`, fileOf(id, ...rest)]))
