// The keys of a changed agent that reach beyond a session.
import { readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { folderWith } from "../support/files.ts"
import { dial, eventually, http, serve } from "../support/server.ts"

const agent = (keys) => `
  import { Effect, Layer } from "effect"
  import { Redaction } from "effect-duplex/stores"
  const hide = (word) => Redaction.text((text) => text.replaceAll(word, "[hidden]"))
  const saying = (words) => ({ name: "summary", run: () => Effect.succeed(words) })
  export default { ${keys} }`

const watching = Effect.fnUntraced(function* (keys) {
  const cwd = yield* folderWith({ "agent.mjs": agent(keys) })
  const server = yield* serve(["--agent", "agent.mjs", "--watch"], { cwd })
  const callAfter = Effect.fnUntraced(function* (changed) {
    if (changed !== undefined) writeFileSync(join(cwd, "agent.mjs"), agent(changed))
    const client = yield* dial(`${server.url}voice`)
    for (const frame of [{ type: "start" }, { type: "text", text: "apple pear" }]) client.send(frame)
    const { sessionId } = yield* client.until("message.input")
    client.send({ type: "stop" })
    yield* client.until("closed")
    const view = Effect.map(http(`${server.url}api/calls/${sessionId}`), ({ json }) => json())
    return {
      stored: /"message.input".*"text":"(.*?)"/.exec(readFileSync(join(cwd, `.duplex/${sessionId}.jsonl`), "utf8"))[1],
      note: eventually(Effect.map(view, ({ notes }) => notes.find(({ isDue }) => !isDue)))
    }
  })
  return { ...server, callAfter }
})

it.live("--watch applies a redaction that is added, changed or removed, even if the layer beside it fails", () =>
  Effect.gen(function* () {
    const { callAfter } = yield* watching("")
    const versions = [
      undefined,
      'redact: hide("apple")',
      'redact: hide("pear")',
      "",
      'redact: hide("apple"), layer: Layer.effectDiscard(Effect.fail("no"))'
    ]
    const calls = yield* Effect.forEach(versions, callAfter)
    expect(calls.map(({ stored }) => stored)).toEqual([
      "apple pear",
      "[hidden] pear",
      "apple [hidden]",
      "apple pear",
      "[hidden] pear"
    ])
  })
)

it.live("--watch applies a hook's new code, and names each key that needs a restart", () =>
  Effect.gen(function* () {
    const { callAfter, output, until } = yield* watching('afterCall: saying("one"), phone: { allow: ["+1*"] }')
    const { note } = yield* callAfter(
      'afterCall: saying("two apple"), phone: { allow: ["+1*"] }, redact: hide("apple")'
    )
    expect([(yield* note).value, output().includes("Restart")]).toEqual(["two [hidden]", false])

    yield* callAfter(
      'afterCall: { ...saying("two"), timeout: 9 }, phone: { allow: [], tellKeys: false }, cascadeModel: Layer.empty'
    )
    const [, keys] = yield* until(/Restart the server to apply: (.*)\.\n/)
    expect(keys.split(", ").toSorted()).toEqual([
      "afterCall.timeout",
      "any change to cascadeModel",
      "phone.allow",
      "phone.tellKeys"
    ])
  })
)
