import type { Messages } from "effect-duplex/history"
import { oneLine } from "#common/text"
import type { Comparison, Figures } from "../Comparison.ts"
import { toolText } from "./lines.ts"

export const dollars = (cost: number | null): string =>
  cost === null ? "unknown" : `$${cost === 0 || cost >= 0.0001 ? cost.toFixed(4) : cost.toPrecision(1)}`

export const latencyText = (latency: Figures["latency"]): string =>
  latency === null
    ? "no spoken answer to speech"
    : `p50 ${latency.p50} ms, p95 ${latency.p95} ms, longest ${latency.max} ms, of ${latency.count}`

const cellOf = (message: Messages.Message | undefined) => {
  if (message === undefined) return ""
  if (message.role === "tool") return `tool: ${toolText(message)}`
  if (message.role === "user") return `caller: ${message.text}`
  return `agent: ${message.text}${message.interrupted === undefined ? "" : " [cut off]"}`
}

const figureCells = (call: Figures) => [
  `ended: ${call.endReason ?? "not yet"}, after ${(call.durationMs / 1000).toFixed(1)} s`,
  `latency: ${latencyText(call.latency)}`,
  `tool calls: ${call.calls}, interruptions: ${call.interruptions}, errors: ${call.errors}`,
  `usage: ${call.tokens} tokens, ${Number(call.billedSeconds.toFixed(1))} s billed`,
  `cost: ${dollars(call.costUsd)}`
]

export const sideBySide = (
  { after, before, differences, rows }: Comparison,
  options?: { readonly width?: number | undefined }
) => {
  const column = Math.max(20, Math.floor(((options?.width ?? 120) - 3) / 2))
  const piece = new RegExp(`\\S.{0,${column - 1}}(?= |$)|\\S{${column}}`, "gu")
  const row = (left: string, mark: string, right: string) => {
    const [a = [], b = []] = [left, right].map((cell) => oneLine(cell).match(piece) ?? [])
    return Array.from({ length: Math.max(a.length, b.length) }, (_, i) =>
      `${(a[i] ?? "").padEnd(column)} ${mark} ${b[i] ?? ""}`.trimEnd()
    )
  }
  const heading = ({ model, provider, sessionId }: Figures) =>
    `${sessionId} (${provider}${model === undefined ? "" : `, ${model}`})`
  const rule = row("-".repeat(column), " ", "-".repeat(column))
  const afterCells = figureCells(after)
  return [
    ...row(heading(before), " ", heading(after)),
    ...rule,
    ...rows.flatMap((each) =>
      row(cellOf(each.before), each.same ? " " : !each.after ? "<" : !each.before ? ">" : "|", cellOf(each.after))
    ),
    ...rule,
    ...figureCells(before).flatMap((cell, index) => row(cell, " ", afterCells[index] ?? "")),
    differences.length === 0 ? "No differences." : `Differences: ${differences.join(", ")}.`
  ]
}
