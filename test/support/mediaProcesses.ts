import { existsSync, readFileSync } from "node:fs"

const read = (path) => (existsSync(path) ? readFileSync(path, "utf8") : "")

/** The ids of the WebRTC media processes that this process, or `parent`, has started. */
export const mediaProcesses = (parent = process.pid) =>
  (read(`/proc/${parent}/task/${parent}/children`).match(/\d+/g) ?? [])
    .filter((id) => read(`/proc/${id}/cmdline`).includes("mediaProcess"))
    .map(Number)
