import { chmodSync, readFileSync, statSync } from "node:fs"
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { duplex, folderWith } from "../support/files.ts"

const typed = "Hi\x1b[2J\x1b]0;title\x07 \x9b31m \u202eereht"

it.live("each file that a command makes of a call is its owner's alone, and safe to show on a terminal", () =>
  Effect.gen(function* () {
    const cwd = yield* folderWith({ "quick.json": { turns: [] }, "call.txt": "An earlier export" })
    chmodSync(join(cwd, "call.txt"), 0o644)
    for (const args of [
      [
        "run",
        "--session-id",
        "a",
        "--text",
        typed,
        "--output",
        "said.wav",
        "--scenario",
        "quick.json",
        "--quiet-ms",
        "200"
      ],
      ["export", "a", "--wav", "call.wav", "--text", "call.txt", "--json", "call.json", "--vtt", "call.vtt"],
      ["eval", "--from", "a", "--out", "a.eval.mjs"]
    ]) {
      expect(yield* duplex(args, { cwd })).toMatchObject({ code: 0 })
    }
    const texts = ["call.txt", "call.json", "call.vtt", "a.eval.mjs"]
    for (const name of [...texts, "said.wav", "call.wav"]) {
      expect(statSync(join(cwd, name)).mode & 0o777, name).toBe(0o600)
    }
    for (const name of texts) {
      const text = readFileSync(join(cwd, name), "utf8")
      expect(text, name).toContain("title")
      expect(text.replaceAll("\n", ""), name).not.toMatch(/[\p{Cc}\u202e]/u)
    }
    expect(JSON.parse(readFileSync(join(cwd, "call.json"), "utf8"))[0].text).toBe(typed)
  })
)
