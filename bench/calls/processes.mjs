// What Linux says of a process, with its threads and the processes that it has started.
import { readdirSync, readFileSync } from "node:fs"

const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0)

const ofThreads = (pid, file) =>
  readdirSync(`/proc/${pid}/task`).map((thread) => readFileSync(`/proc/${pid}/task/${thread}/${file}`, "utf8"))

const treeOf = (pid) => [pid, ...(ofThreads(pid, "children").join(" ").match(/\d+/g) ?? []).flatMap(treeOf)]

/** The scheduler counts in nanoseconds, where `stat` has only hundredths of a second. */
export const cpuMs = (pid) =>
  total(treeOf(pid).flatMap((each) => ofThreads(each, "schedstat").map((line) => Number.parseInt(line)))) / 1e6

export const residentKb = (pid) =>
  total(treeOf(pid).map((each) => Number(/^VmRSS:\s*(\d+)/m.exec(readFileSync(`/proc/${each}/status`, "utf8"))[1])))
