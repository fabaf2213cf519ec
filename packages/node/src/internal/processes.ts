import { readFileSync, readlinkSync } from "node:fs"
import { hostname } from "node:os"
import { Effect, Result } from "effect"
import type { Processes } from "#stores/jsonl/lock"

const orBlank = (read: () => string) => Result.getOrElse(Result.try(read), () => "")

/** On Linux, when a process started. It tells a process from a later one with the same id. A zombie counts as gone. */
const startOf = (pid: number) =>
  orBlank(() => {
    const stat = readFileSync(`/proc/${pid}/stat`, "utf8")
    const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ")
    return fields[0] === "Z" ? "zombie" : (fields[19] ?? "")
  })

const exists = (pid: number) => {
  const signalled = Result.try(() => process.kill(pid, 0))
  return Result.isSuccess(signalled) || (signalled.failure as NodeJS.ErrnoException).code !== "ESRCH"
}

/** Only a process in this container, and since this machine started, can be seen. */
export const makeProcesses = (): Processes => {
  const place = `${hostname()} ${orBlank(() => readlinkSync("/proc/self/ns/pid"))}`
  const boot = orBlank(() => readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim())
  return {
    self: [place, process.pid, startOf(process.pid), boot].join("\t"),
    stateOf: (name) =>
      Effect.sync(() => {
        const [itsPlace, itsPid, itsStart, itsBoot] = name.split("\t")
        const pid = Number(itsPid)
        if (itsPlace !== place || itsBoot !== boot || !Number.isInteger(pid) || pid <= 0) return "unseen"
        return exists(pid) && [itsStart, ""].includes(startOf(pid)) ? "alive" : "dead"
      })
  }
}
