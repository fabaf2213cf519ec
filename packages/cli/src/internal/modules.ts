import { Console } from "node:console"
import { createRequire, register } from "node:module"
import { resolve } from "node:path"
import { pathToFileURL } from "node:url"
import { Effect, FileSystem, Result } from "effect"
import { messageOf } from "#common/text"
import { cannot, failedTo } from "./files.ts"

/** Finds this package and Effect for a file outside any project that has them. */
const ownPackages = `data:text/javascript,${encodeURIComponent(`
  export const resolve = (name, context, next) =>
    next(name, context).catch((error) =>
      /^effect(-duplex)?($|\\/)/.test(name) ? next(name, { ...context, parentURL: ${JSON.stringify(import.meta.url)} }) : Promise.reject(error))
`)}`

/** A module is loaded only once under one URL. So the files that a new version imports get its number too. */
const versions = `data:text/javascript,${encodeURIComponent(`
  export const resolve = async (name, context, next) => {
    const found = await next(name, context)
    const version = name.startsWith(".") && /[?&](duplex-version=\\d+)/.exec(context.parentURL ?? "")?.[1]
    return version && !found.url.includes(version) ? { ...found, url: found.url + (found.url.includes("?") ? "&" : "?") + version } : found
  }
`)}`

const registered = new Set<string>()

const once = (name: string, act: () => unknown) => void (registered.has(name) || (act(), registered.add(name)))

/** Loads a module of the user's. TypeScript goes through Node where that can run it, and else through `tsx`. Each `version` reads the files again. */
export const loadModule = Effect.fnUntraced(function* (path: string, version?: number) {
  const fs = yield* FileSystem.FileSystem
  yield* fs.access(path).pipe(failedTo("read", path))
  // Stdout is for results, and the module may log, with Effect or without.
  Object.assign(console, new Console(process.stderr))
  const url = pathToFileURL(resolve(path)).href
  if (/\.m?ts$/.test(path) && !process.features.typescript) {
    const tsx = yield* Effect.tryPromise({
      try: () => import("tsx/esm/api"),
      catch: () => cannot("load", path, "TypeScript needs Node 22.18 or later, or: npm install -D tsx")
    })
    once("tsx", () => tsx.register({ tsconfig: false }))
  }
  if (Result.isFailure(Result.try(() => createRequire(url).resolve("effect-duplex")))) {
    once("own", () => register(ownPackages))
  }
  if (version !== undefined) once("versions", () => register(versions))
  return yield* Effect.tryPromise({
    try: (): Promise<Readonly<Record<string, unknown>>> => import(version ? `${url}?duplex-version=${version}` : url),
    catch: (error) => cannot("load", path, messageOf(error))
  })
})
