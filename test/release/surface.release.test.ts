// A difference here changes a promise. Additions are fine: accept them with `npx vitest run surface --update`.
import { join } from "node:path"
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { build } from "esbuild"
import { duplex, root } from "../support/files.ts"
import { publicDeclarations } from "./declarations.ts"

it("the public API is the committed one", () => expect(publicDeclarations()).toMatchFileSnapshot("api.txt"))

it.live("the commands and their flags are the committed ones", () =>
  Effect.gen(function* () {
    const help = (...command) => Effect.map(duplex([...command, "--help"]), ({ stdout }) => stdout)
    const top = yield* help()
    const commands = top.split("SUBCOMMANDS")[1].match(/(?<=^ {2})\w+/gm)
    const pages = yield* Effect.forEach(commands, (command) => help(command), { concurrency: 2 })
    const text = [top, ...pages.map((page) => page.replace(/GLOBAL FLAGS[^]*/, ""))].join("\n")
    yield* Effect.promise(() => expect(text).toMatchFileSnapshot("cli.txt"))
  })
)

it.each([
  ["agent", ["@cfworker", "alawmulaw", "credit-card-type"]],
  ["providers", ["@cfworker", "alawmulaw", "credit-card-type"]],
  ["stores", ["@cfworker", "alawmulaw", "credit-card-type"]],
  ["audio", ["alawmulaw", "wavefile"]]
])("importing %s loads Effect, the resampler and %j", async (name, expected) => {
  const entry = `dist/${name}/src/index.js`
  const options = { absWorkingDir: root, bundle: true, write: false, metafile: true, format: "esm", platform: "node" }
  const { inputs } = (
    await build({ ...options, entryPoints: [join(root, entry)], external: ["effect"], tsconfigRaw: {} })
  ).metafile
  const loaded = new Set([entry])
  for (const file of loaded) {
    for (const { external, kind, path } of inputs[file].imports) {
      if (!external && kind !== "dynamic-import") loaded.add(path)
    }
  }
  const packages = new Set([...loaded].flatMap((file) => /^node_modules\/([^/]+)/.exec(file)?.[1] ?? []))
  expect([...packages].toSorted((a, b) => a.localeCompare(b))).toEqual(
    ["@echogarden", ...expected].toSorted((a, b) => a.localeCompare(b))
  )
})
