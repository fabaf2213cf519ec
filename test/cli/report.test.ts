import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { duplex, folderWith } from "../support/files.ts"
import { chunk, ended, log, output, started } from "../support/records.ts"

it.live("a report tells speech from silence by the samples, where a log does not say which is which", () =>
  Effect.gen(function* () {
    const silence = { ...chunk("a", 300), audible: undefined, data: Buffer.alloc(14_400).toString("base64") }
    const records = log(
      started,
      500,
      { type: "audio.input", chunk: chunk("microphone", 20) },
      600,
      { type: "audio.output", chunk: silence },
      900,
      output("a", 100, 300),
      ended
    )
    const cwd = yield* folderWith({ ".duplex/a.jsonl": records.map((each) => `${JSON.stringify(each)}\n`).join("") })
    const { stdout } = yield* duplex(["report", "a", "--json"], { cwd })
    expect(JSON.parse(stdout)).toMatchObject({ latenciesMs: [400], audio: { outputMs: 400 } })
  })
)
