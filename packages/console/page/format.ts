import { isFailure } from "#history/failed"
import { badge } from "./dom.ts"

/** `m:ss.t` */
export const clock = (ms: number) =>
  `${Math.floor(ms / 60_000)}:${(Math.floor((ms % 60_000) / 100) / 10).toFixed(1).padStart(4, "0")}`

export const duration = (ms: number) => {
  if (ms < 999.5) return `${Math.round(ms)} ms`
  if (ms < 59_950) return `${(ms / 1000).toFixed(1)} s`
  const seconds = Math.round(ms / 1000)
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60]
  return hours > 0 ? `${hours} h ${minutes} min` : `${minutes} min ${seconds % 60} s`
}

export const dollars = (cost: number | null) => (cost === null ? "unknown" : `$${cost.toFixed(cost < 1 ? 4 : 2)}`)

export const date = (ms: number | undefined) =>
  ms === undefined ? "" : new Date(ms).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" })

export const counted = (count: number, noun: string) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`

export const words = (code: string) => code.replaceAll("_", " ")

export const statusBadge = (call: {
  readonly live: boolean
  readonly isDamaged: boolean
  readonly reason: string | undefined
  /** Also set if the call went well, and its after-call hook did not. */
  readonly failed?: boolean | undefined
}) => {
  if (call.isDamaged) return badge("Damaged", "bad")
  if (call.live) return badge("Live", "live")
  if (call.reason === undefined) return badge("Not ended", "warn")
  if (isFailure(call.reason)) return badge("Failed", "bad")
  return call.failed === true ? badge("Hook failed", "bad") : badge("Ended")
}
