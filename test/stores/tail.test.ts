import { expect, it } from "@effect/vitest"
import { Row } from "#stores/sql/rows"
import { Tail } from "#stores/sql/tail"

/** Twenty seconds of a phone's audio, in a process that writes so many logs. */
const tailAmong = (logs) => {
  const tail = new Tail()
  for (let sequence = 1; sequence <= 20; sequence++) {
    const record = { type: "audio.input", sequence, sessionTimeMs: 1000 * sequence, chunk: {} }
    tail.add([new Row(record, new Uint8Array(8000).fill(sequence))], logs)
  }
  return tail
}

const samplesOf = (rows) => rows.map(({ pcm, record }) => JSON.parse(record).chunk.lost ?? [...new Set(pcm)].join())

it("a busy process keeps each call's last records for a failover, and the latest of their audio", () => {
  const kept = Array.from({ length: 16 }, (_, index) => `${index + 5}`)
  expect(samplesOf(tailAmong(45).after(4))).toEqual(kept)
  expect(samplesOf(tailAmong(200).after(4))).toEqual([...Array(11).fill("not_stored"), ...kept.slice(11)])
  expect(tailAmong(200).after(3)).toEqual([])
})
