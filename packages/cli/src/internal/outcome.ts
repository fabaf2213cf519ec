/**
 * What the commands that act on many calls say before and after.
 */
import { createInterface } from "node:readline"
import { Effect } from "effect"
import type { Retention } from "effect-duplex/stores"
import { type CommandError, note, print, refuse } from "./terminal.ts"

export const describe = ({ message, sessionId }: Retention.Pruned["failures"][number]) => `${sessionId}: ${message}`

export const sessionCount = (count: number) => `${count} session${count === 1 ? "" : "s"}`

/** Whether a person can be asked. Stdout may be a pipe all the same. */
export const isAtTerminal = () => process.stdin.isTTY === true && process.stderr.isTTY === true

/** Asks whether to do `action` to so many calls. Fails unless the answer is yes. */
export const confirm = (action: string, count: number) =>
  Effect.callback<void, CommandError>((resume) => {
    const lines = createInterface({ input: process.stdin, output: process.stderr })
    let agreed = false
    lines.once("close", () => resume(agreed ? Effect.void : refuse("Nothing was changed")))
    lines.question(`${action} ${sessionCount(count)} for good? [y/N] `, (answer) => {
      agreed = /^y(es)?$/i.test(answer.trim())
      lines.close()
    })
    return Effect.sync(() => lines.close())
  })

/** Lists what was done. It fails if anything was left, and names each. */
export const conclude = Effect.fnUntraced(function* (
  { failures, sessionIds }: Retention.Pruned,
  done: string,
  remarks: ReadonlyArray<string> = []
) {
  if (sessionIds.length > 0) yield* print(sessionIds)
  const left = failures.map(describe)
  yield* Effect.forEach([`${done}: ${sessionIds.length}`, ...remarks, ...(left.length > 1 ? left : [])], note)
  if (left[0] === undefined) return
  return yield* refuse(left.length > 1 ? `${sessionCount(left.length)} were left` : left[0])
})
