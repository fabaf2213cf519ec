import type { Messages } from "effect-duplex/history"
import type { CallView } from "../src/internal/views.ts"
import { command } from "./api.ts"
import { badge, fill, h, sync } from "./dom.ts"
import { clock, messageOf, seconds, words } from "./format.ts"

const tones: Readonly<Record<string, string>> = {
  completed: "good",
  failed: "bad",
  denied: "bad",
  cancelled: "",
  awaiting_approval: "warn"
}

const approval = (sessionId: string, callId: string) => {
  const buttons = h("div", "approval")
  const decide = (allow: boolean) => () =>
    void command(sessionId, { type: "decide", callId, allow }).catch((error) => fill(buttons, messageOf(error)))
  fill(
    buttons,
    h("button", { className: "primary", onclick: decide(true) }, "Approve"),
    h("button", { onclick: decide(false) }, "Deny")
  )
  return buttons
}

const toolBody = ({ call, task }: Messages.ToolMessage, view: CallView) => {
  const { error, result, settledAtMs, startedAtMs, status, update } = task ?? call
  const took = settledAtMs !== undefined && startedAtMs !== undefined && seconds(settledAtMs - startedAtMs)
  const detail = error ?? JSON.stringify(status === "completed" ? result : update)
  return [
    h(
      "div",
      "call",
      h("b", {}, call.name),
      badge(words(status), tones[status] ?? "live"),
      task && badge("background task"),
      call.repeats !== undefined && badge("repeat"),
      call.askedAtMs !== undefined && call.startedAtMs !== undefined && badge("approved"),
      took && h("span", "dim", took)
    ),
    h("code", {}, JSON.stringify(call.arguments)),
    detail !== undefined && h("code", "result", `→ ${detail}`),
    status === "awaiting_approval" && view.live && approval(view.report.sessionId, call.callId)
  ]
}

const speechBody = (message: Messages.UserMessage | Messages.AssistantMessage) => {
  const cut = message.role === "assistant" ? message.interrupted : undefined
  if (cut === undefined) return [h("p", {}, message.text)]
  return [
    h(
      "p",
      {},
      cut.heardText,
      h("del", { title: "Generated, and not heard" }, message.text.slice(cut.heardText.length))
    ),
    h("small", "dim", `Interrupted: ${seconds(cut.heardMs)} heard of ${seconds(cut.generatedMs)}`)
  ]
}

/** The conversation. With `onSeek`, each line's time is a button. */
export const makeTranscript = (onSeek?: (ms: number) => void) => {
  const list = h("ol", { className: "transcript", tabIndex: 0, ariaLabel: "Messages" })
  let lines: ReadonlyArray<{ readonly who: string; readonly atMs: number }> = []
  let current: Element | undefined
  return {
    element: list,

    show(view: CallView) {
      const atEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 40
      const said = view.report.messages.map((message, index) => ({
        message,
        atMs: view.lines[index]?.startMs ?? 0,
        who: view.lines[index]?.speaker ?? "",
        live: view.live
      }))
      const items: Array<Omit<(typeof said)[number], "message"> & { readonly message: Messages.Message | string }> = [
        ...said
      ]
      for (const { atMs, text } of view.report.milestones) {
        items.splice(
          items.findLastIndex((item) => (typeof item.message === "string" ? item.atMs : item.message.atMs) <= atMs) + 1,
          0,
          { message: text, atMs, who: "note", live: false }
        )
      }
      lines = items
      sync(list, items, ({ atMs, message, who }) =>
        h(
          "li",
          who,
          onSeek === undefined
            ? h("span", "time", clock(atMs))
            : h(
                "button",
                { className: "time", ariaLabel: `Go to ${clock(atMs)}`, onclick: () => onSeek(atMs) },
                clock(atMs)
              ),
          h("span", "who", (typeof message !== "string" && message.role === "assistant" && message.by) || who),
          h(
            "div",
            "body",
            ...(typeof message === "string"
              ? [h("span", "dim", message)]
              : message.role === "tool"
                ? toolBody(message, view)
                : speechBody(message))
          )
        )
      )
      if (atEnd && view.live) list.scrollTop = list.scrollHeight
    },

    /** Marks what is being said at a time. */
    mark(ms: number) {
      const next =
        list.children[
          lines.findLastIndex((line) => (line.who === "caller" || line.who === "agent") && line.atMs <= ms + 1)
        ]
      if (next === current) return
      current?.removeAttribute("aria-current")
      current = next
      if (!(next instanceof HTMLElement)) return
      next.ariaCurrent = "true"
      const top = next.offsetTop - list.scrollTop
      if (top < 0 || top + next.offsetHeight > list.clientHeight) {
        list.scrollTop = next.offsetTop - list.clientHeight / 3
      }
    }
  }
}
