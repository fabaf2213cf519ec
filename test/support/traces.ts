import { readdirSync, readFileSync } from "node:fs"
import { tone } from "effect-duplex/testkit"
import { shared } from "./files.ts"
import { base64 } from "./realtime.ts"

/** The names of a wire's captures. */
export const captures = (wire, folder = "traces") =>
  readdirSync(shared(folder)).flatMap((file) => new RegExp(`^${wire}--(.*)\\.jsonl$`).exec(file)?.[1] ?? [])

/** A trace's lines. Its audio was cut to 33 bytes, so 100 ms of a tone stands in for each piece. */
export const readTrace = (path) =>
  readFileSync(path, "utf8")
    .trim()
    .split("\n")
    .map((line) =>
      JSON.parse(line, (key, value) =>
        /^(delta|data|audio)$/.test(key) && /^[\w+/-]{44}$/.test(value) ? base64(tone(100)) : value
      )
    )

export const capture = (wire, name, folder = "traces") => readTrace(shared(folder, `${wire}--${name}.jsonl`))

export const fromServer = (lines) => lines.filter((line) => line.dir === "server").map((line) => line.frame)

/** What a report says of a call, in a form that fits in a table. Usage is `source: tokens in each bucket, seconds`. */
export const digest = (report) => ({
  said: report.messages.map((message) =>
    message.role === "tool"
      ? `tool: ${message.call.name} ${JSON.stringify(message.call.arguments)}`
      : `${message.role}${message.interrupted ? " (cut)" : ""}: ${message.text.trim()}`
  ),
  usage: report.usage.map(({ seconds, source, tokens }) => ({
    source,
    ...Object.fromEntries(Object.entries({ ...tokens, seconds }).filter(([, count]) => count > 0))
  })),
  outputMs: report.audio.outputMs,
  errors: report.errors.map((error) => error.code)
})
