import type { Messages } from "effect-duplex/history"
import type { CallView } from "../src/internal/views.ts"
import { command, problemOf } from "./api.ts"
import { badge, h, makeNoticeBoard, sync } from "./dom.ts"
import { clock, duration, words } from "./format.ts"

const tones: Readonly<Record<string, string>> = {
  completed: "good",
  failed: "bad",
  denied: "bad",
  cancelled: "",
  awaiting_approval: "warn"
}

/** The buttons stay until the log shows the verdict, so a failed try can be made again. */
const approval = (sessionId: string, callId: string) => {
  const problem = makeNoticeBoard()
  const decide = (allow: boolean) => () => {
    problem.show(undefined)
    command(sessionId, { type: "decide", callId, allow }).catch((error) =>
      problem.show(`That did not get through. ${problemOf(error).message}`)
    )
  }
  const buttons = [
    h("button", { className: "primary", onclick: decide(true) }, "Approve"),
    h("button", { onclick: decide(false) }, "Deny")
  ]
  return h("div", "approval", ...buttons, problem.element)
}

/** JSON that holds right-to-left text still reads in its own order. Long values scroll. */
const code = (text: string, className = "") =>
  h(
    "code",
    { className, ...(text.length > 200 && { tabIndex: 0 }) },
    ...text
      .split(/("(?:[^"\\]|\\.)*")/)
      .map((part, at) => (at % 2 === 1 && /[^\0-\u058f]/.test(part) ? h("bdi", {}, part) : part))
  )

const toolBody = ({ call, task }: Messages.ToolMessage, view: CallView) => {
  const { error, result, settledAtMs, startedAtMs, status, update } = task ?? call
  const took = settledAtMs !== undefined && startedAtMs !== undefined && duration(settledAtMs - startedAtMs)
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
    code(JSON.stringify(call.arguments)),
    detail !== undefined && code(`→ ${detail}`, "result"),
    status === "awaiting_approval" && view.live && approval(view.report.sessionId, call.callId)
  ]
}

const speechBody = (message: Messages.UserMessage | Messages.AssistantMessage) => {
  const cut = message.role === "assistant" ? message.interrupted : undefined
  if (cut === undefined) return [h("p", { dir: "auto" }, message.text)]
  return [
    h(
      "p",
      { dir: "auto" },
      cut.heardText,
      h("del", { title: "Generated, and not heard" }, message.text.slice(cut.heardText.length))
    ),
    h(
      "small",
      "dim",
      cut.heardMs === 0
        ? "Never played"
        : `Interrupted: ${duration(cut.heardMs)} heard${cut.generatedMs > cut.heardMs ? ` of ${duration(cut.generatedMs)}` : ""}`
    )
  ]
}

/** The conversation. With `onSeek`, each line's time is a button. */
export const makeTranscript = (onSeek?: (ms: number) => void) => {
  const list = h("ol", { className: "transcript", tabIndex: 0, ariaLabel: "Messages" })
  let lines: ReadonlyArray<{ readonly sounded: boolean; readonly atMs: number }> = []
  let current: Element | undefined
  return {
    element: list,
    scrollToEnd: () => void (list.scrollTop = list.scrollHeight),

    show(view: CallView) {
      const atEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 40
      const said = view.report.messages.map((message, index) => ({
        message,
        atMs: view.lines[index]?.startMs ?? 0,
        who: view.lines[index]?.speaker ?? "",
        sounded: message.role === "user" || (message.role === "assistant" && message.interrupted?.heardMs !== 0),
        live: view.live
      }))
      const items: Array<Omit<(typeof said)[number], "message"> & { readonly message: Messages.Message | string }> = [
        ...said
      ]
      for (const { atMs, text } of view.report.milestones) {
        items.splice(
          items.findLastIndex((item) => (typeof item.message === "string" ? item.atMs : item.message.atMs) <= atMs) + 1,
          0,
          { message: text, atMs, who: "note", sounded: false, live: false }
        )
      }
      lines = items
      list.classList.toggle("long", items.length > 200 && !view.live)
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
              ? [h("span", { className: "dim", dir: "auto" }, message)]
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
      // Lines are in the order of the conversation, which is not always that of their starts.
      const begun = lines.flatMap((line, index) => (line.sounded && line.atMs <= ms + 1 ? { ...line, index } : []))
      const next = list.children[begun.toSorted((a, b) => a.atMs - b.atMs).at(-1)?.index ?? -1]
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
