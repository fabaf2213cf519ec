import { execFileSync } from "node:child_process"
import { existsSync, mkdirSync, renameSync, rmSync } from "node:fs"
import { join, resolve } from "node:path"
import { fileURLToPath } from "node:url"
import { tempFolder } from "./rig.mjs"

export const callFlags = {
  call: { type: "string", default: "phone" },
  hours: { type: "string", default: "1" },
  repeats: { type: "string", default: "3" },
  keep: { type: "string" },
  release: { type: "string" }
}

export const titleOf = ({ call, hours }) => `a ${call} call of ${hours} h`

/** A folder with the log "bench", as the checkout at `root` writes it. With `keep`, later runs use the same one. */
export function longCall(root, { call, hours, keep = tempFolder() }) {
  const folder = join(keep, `${root === "." ? "own" : "release"}-${call}-${hours}`)
  if (existsSync(folder)) return folder
  rmSync(`${folder}.draft`, { recursive: true, force: true })
  mkdirSync(keep, { recursive: true })
  const script = fileURLToPath(new URL("holdLongCall.mjs", import.meta.url))
  const env = { ...process.env, BENCH_ROOT: resolve(root) }
  execFileSync(process.execPath, [script, `${folder}.draft`, call, hours], { env, stdio: "inherit" })
  renameSync(`${folder}.draft`, folder)
  return folder
}
