import { exec } from "node:child_process"
import { dirname, join } from "node:path"
import { Effect, FileSystem, Predicate, Schema } from "effect"
import { oneLine } from "#common/text"
import { cannot, failedTo, readJson } from "../files.ts"
import { shipped } from "../shipped.ts"
import { type CommandError, note, print, refuse } from "../terminal.ts"
import type { Given } from "../usage.ts"

const starter = shipped("packages", "cli", "assets", "starter")

/** npm leaves some dot files out of a package, so the starter's have an underscore in place of the dot. */
const namesInProject = (name: string) =>
  name === "_ignore" ? [".gitignore", ".dockerignore"] : [name.replace(/^_/, ".")]

const Versions = Schema.Record(Schema.String, Schema.String)
const Manifest = Schema.Struct({ files: Schema.Array(Schema.String), devDependencies: Versions })

/** A repository that has just been made counts as empty. */
const checkEmpty = Effect.fnUntraced(function* (folder: string) {
  const fs = yield* FileSystem.FileSystem
  const entries = yield* fs.readDirectory(folder).pipe(
    Effect.catchIf(
      ({ reason }) => Predicate.isTagged(reason, "NotFound"),
      () => Effect.succeed([])
    ),
    failedTo("use", folder)
  )
  const found = entries.filter((name) => name !== ".git").toSorted()
  if (found.length === 0) return
  const more = found.length > 3 ? ` and ${found.length - 3} more` : ""
  yield* cannot("use", folder, `it is not empty (it has ${found.slice(0, 3).join(", ")}${more}). Name a new folder`)
})

/** Packs this very copy of the package. It is in no registry, and a container's build can reach only the project. */
const packSelf = Effect.fnUntraced(function* (manifest: object, files: ReadonlyArray<string>) {
  const fs = yield* FileSystem.FileSystem
  const copy = yield* fs.makeTempDirectoryScoped()
  for (const path of [...files, "README.md", "LICENSE"]) yield* fs.copy(shipped(path), join(copy, path))
  // npm would run the build script, which needs the source.
  yield* fs.writeFileString(join(copy, "package.json"), JSON.stringify({ ...manifest, scripts: undefined }, null, 2))
  const name = yield* Effect.callback<string, CommandError>((resume, signal) => {
    exec("npm pack --loglevel=error --json=false", { cwd: copy, signal }, (error, stdout, stderr) => {
      const message = `npm pack failed: ${oneLine(stderr)}. With --package, it is not needed`
      resume(error === null ? Effect.succeed(stdout.trim()) : Effect.fail(refuse(message)))
    })
  })
  return { path: `vendor/${name}`, bytes: yield* fs.readFile(join(copy, name)) }
}, Effect.scoped)

const manifestOf = (source: string, versions: typeof Versions.Type) => {
  const at = (...names: ReadonlyArray<string>) => Object.fromEntries(names.map((name) => [name, versions[name]]))
  return {
    name: "voice-agent",
    private: true,
    type: "module",
    scripts: {
      start: "duplex serve --agent agent.ts --watch --scenario scenario.json",
      test: "vitest run",
      eval: "duplex eval agent.eval.ts --agent agent.ts --live-tools --scenario scenario.json",
      typecheck: "tsc"
    },
    dependencies: { ...at("@effect/sql-pg", "effect"), "effect-duplex": source, ...at("tsx") },
    devDependencies: at("@effect/vitest", "@types/node", "typescript", "vitest")
  }
}

export const init = Effect.fnUntraced(function* ({ folder, source }: Given<"init">) {
  const fs = yield* FileSystem.FileSystem
  if (folder === "") return yield* refuse("Name a folder, such as my-agent")
  yield* checkEmpty(folder)
  const own = (yield* readJson(shipped("package.json"))) as object
  const { devDependencies, files } = yield* Effect.orDie(Schema.decodeUnknownEffect(Manifest)(own))
  const packed = source === undefined ? yield* packSelf(own, files) : undefined
  const manifest = `${JSON.stringify(manifestOf(source ?? `file:${packed?.path}`, devDependencies), null, 2)}\n`

  const write = (name: string, bytes: Uint8Array) => {
    const path = join(folder, name)
    return fs
      .makeDirectory(dirname(path), { recursive: true })
      .pipe(Effect.andThen(fs.writeFile(path, bytes, { flag: "wx" })), failedTo("write", path))
  }
  yield* write("package.json", new TextEncoder().encode(manifest))
  for (const name of yield* fs.readDirectory(starter)) {
    for (const each of namesInProject(name)) yield* write(each, yield* fs.readFile(join(starter, name)))
  }
  if (packed !== undefined) yield* write(packed.path, packed.bytes)
  yield* note("Git and the image leave out .wav and .txt files, which may hold a call. Put the agent's own in assets/.")
  yield* note(`Made a project in ${folder}. Its README.md says what is in it. Go there, and run:`)
  yield* print(["npm install", "npm test", "npm start"])
})
