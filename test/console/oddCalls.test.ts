// No call, and no number of calls, spoils the console for the others.
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { folderWith } from "../support/files.ts"
import { chunk, said } from "../support/records.ts"
import { http, serve } from "../support/server.ts"
import { storeOf } from "./calls.ts"

const open = Effect.fnUntraced(function* (files) {
  const { url } = yield* serve([], { cwd: yield* folderWith(files) })
  return (path) => http(`${url}api/${path}`)
})

it.live("any number of calls can be read, one after another or at once", () =>
  Effect.gen(function* () {
    const ids = Array.from({ length: 300 }, (_, index) => `call${index}`)
    const ask = yield* open(storeOf(Object.fromEntries(ids.map((id) => [id, []]))))
    for (const concurrency of [1, ids.length]) {
      const answers = yield* Effect.forEach(ids, (id) => ask(`calls/${id}/txt`), { concurrency })
      expect(ids.filter((id, at) => !answers[at].text.includes(`This is ${id}`))).toEqual([])
    }
  })
)

it.live("a huge or damaged call says so, and the list and the overview stay small and whole", () =>
  Effect.gen(function* () {
    const endless = { type: "audio.input", chunk: chunk("mic", 1e12, 0, { audible: true }) }
    const long = Array(70).fill({
      type: "context.appended",
      contextId: "c",
      kind: "background",
      text: "a".repeat(1 << 20)
    })
    const files = storeOf({
      plain: [],
      fat: [{ metadata: { blob: "a".repeat(1_000_000) } }],
      endless: [{}, said("user", "Hello"), endless],
      long: [{}, said("user", "Hello"), ...long],
      torn: []
    })
    const ask = yield* open({ ...files, ".duplex/torn.jsonl": files[".duplex/torn.jsonl"].replace("This is", '"') })
    for (const id of ["endless", "long"]) {
      expect((yield* ask(`calls/${id}?peaks`)).json()).toMatchObject({
        damage: expect.stringContaining("too large"),
        lines: [{ text: "Hello" }]
      })
      expect((yield* ask(`calls/${id}/txt`)).status).toBe(413)
    }
    const list = yield* ask("calls")
    expect([list.json().calls.length, list.text.length < 5000]).toEqual([5, true])
    expect((yield* ask(`overview?edges=0,${Date.now()}`)).json().whole.calls).toBe(5)
    expect((yield* ask("calls/plain/txt")).text).toContain("This is plain")
  })
)

it.live("no download holds a terminal's escapes", () =>
  Effect.gen(function* () {
    const odd = "Hi \u001b]0;title\u0007 \u009b2J \u202e\u007f"
    const ask = yield* open(storeOf({ a: [{ metadata: { [odd]: odd } }, said("user", odd), said("assistant", odd)] }))
    for (const kind of ["txt", "vtt", "jsonl", "eval.mjs"]) {
      const { text } = yield* ask(`calls/a/${kind}`)
      expect([kind, text.includes("Hi "), text.match(/[^\P{Cc}\n]|\u202e/gu)]).toEqual([kind, true, null])
    }
    expect(JSON.parse((yield* ask("calls/a/jsonl")).text.split("\n")[1]).text).toBe(odd)
  })
)
