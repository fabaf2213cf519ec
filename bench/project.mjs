// The built package, resolved from the project's root: this folder is a package of its own for the sake of the peers.
import { createRequire } from "node:module"
import { join } from "node:path"
import { pathToFileURL } from "node:url"

/** BENCH_ROOT names another built checkout, such as that of a release. */
const root = process.env.BENCH_ROOT
const { resolve } = createRequire(root ? join(root, "package.json") : new URL("../package.json", import.meta.url))

export const load = (name) => import(pathToFileURL(resolve(name)).href)
