import type { Report } from "effect-duplex/history"
import { endingText } from "#history/endings"
import { isFailure } from "#history/failed"
import type { CallView } from "../src/internal/views.ts"
import { command, follow, type Problem, problemOf } from "./api.ts"
import { badge, figure, fill, h, makeNoticeBoard, panel, row, scroller, sync, table } from "./dom.ts"
import { makeEventList } from "./events.ts"
import { clock, counted, date, dollars, duration, statusBadge } from "./format.ts"
import { makeTimeline } from "./timeline.ts"
import { makeTranscript } from "./transcript.ts"

const figuresOf = (report: Report.Report) => {
  const { audio, calls, costUsd, deadAir, durationMs, interruptions, latency, overlapMs, tasks, usage } = report
  const longestMs = deadAir.reduce((most, { ms }) => Math.max(most, ms), 0)
  return [
    ["Length", duration(durationMs), `${duration(audio.heardMs)} of ${duration(audio.outputMs)} heard`],
    [
      "Median latency",
      latency === null ? "none" : duration(latency.p50),
      latency === null ? "no answer to speech" : `p95 ${duration(latency.p95)}`
    ],
    [
      "Longest dead air",
      longestMs === 0 ? "none" : duration(longestMs),
      `${counted(deadAir.length, "wait")} over a second`
    ],
    ["Interruptions", `${interruptions.length}`, `${duration(overlapMs)} of overlap`],
    ["Tool calls", `${calls.length}`, `${tasks.length} in the background`],
    ["Cost", dollars(costUsd), `${usage.reduce((sum, line) => sum + line.totalTokens, 0).toLocaleString()} tokens`]
  ]
}

const usageRow = ({ costUsd, model, seconds: billed, source, tokens: t }: Report.UsageLine) => [
  `${model ?? "unnamed"} (${source})`,
  ...[t.inputText + t.inputAudio, t.cachedText + t.cachedAudio, t.outputText + t.outputAudio, billed].map((count) =>
    count.toLocaleString()
  ),
  dollars(costUsd)
]

/** Each plain value in some JSON, with the path by which a filter finds it. */
const fieldsOf = (value: unknown, path: string): Array<readonly [string, string]> =>
  typeof value === "object" && value !== null
    ? Object.entries(value).flatMap(([key, each]) =>
        fieldsOf(each, Array.isArray(value) ? path : path ? `${path}.${key}` : key)
      )
    : [[path, String(value)]]

/** A panel of names and values, which hides while it has none. */
const makeFields = (title: string) => {
  const list = h("dl", "fields")
  const element = panel(title, list)
  const show = (fields: ReadonlyArray<readonly [string, string]>) => {
    element.hidden = fields.length === 0
    sync(list, fields, ([name, value]) => h("div", {}, h("dt", { dir: "auto" }, name), h("dd", { dir: "auto" }, value)))
  }
  return { element, show }
}

const downloads = { wav: "Audio", txt: "Transcript", vtt: "Subtitles", jsonl: "Log" }

const commands = {
  end: [{ type: "close" }, "The call was not ended."],
  pause: [{ type: "pauseRecording", words: true }, "The recording was not paused."],
  resume: [{ type: "resumeRecording" }, "The recording was not resumed."]
} as const

const noteFields = ({ error, isDue, name, value }: CallView["notes"][number]) => {
  if (error !== undefined) return [[name, `${isDue ? "Failed, and will be tried again" : "Failed"}: ${error}`] as const]
  return value === undefined ? [[name, isDue ? "Nothing yet" : "Done"] as const] : fieldsOf(value, name)
}

export const callPage = (signal: AbortSignal, sessionId: string) => {
  const transcript = makeTranscript((ms) => timeline.seek(ms))
  const timeline = makeTimeline(sessionId, signal, (ms) => transcript.mark(ms))
  const events = makeEventList(sessionId, signal)
  const [metadata, notes] = [makeFields("Metadata"), makeFields("Notes")]
  const [status, about, actions] = [h("span"), h("p", "dim"), h("div", "actions")]
  const [connection, refusal, damage, lacking, ending] = [
    makeNoticeBoard(),
    makeNoticeBoard(),
    makeNoticeBoard(),
    makeNoticeBoard(),
    makeNoticeBoard()
  ]
  const [figures, errors, usage] = [h("dl", "figures"), h("ol"), h("tbody")]
  const errorsPanel = panel("Errors", scroller("Errors", "errors", errors))
  const usagePanel = panel(
    "Usage",
    scroller("Usage", "wide", table(["Model", "In", "Cached", "Out", "Seconds", "Cost"], usage))
  )
  const side = h("div", "stack", metadata.element, notes.element, usagePanel, events.element)
  const body = h(
    "div",
    "stack",
    damage.element,
    lacking.element,
    ending.element,
    errorsPanel,
    figures,
    timeline.element,
    h("div", "columns", panel("Transcript", transcript.element), side)
  )
  let shown: CallView | undefined
  let wasAway = false

  const actionOf = ([kind = "", label]: ReadonlyArray<string>) => {
    if (kind in commands) {
      const [body, failure] = commands[kind as keyof typeof commands]
      const onclick = () =>
        void command(sessionId, body).then(
          () => refusal.show(undefined),
          (error) => refusal.show(`${failure} ${problemOf(error).message}`)
        )
      return h("button", { className: kind === "end" ? "danger" : "", onclick }, label)
    }
    const link = { className: "button", href: `api/calls/${sessionId}/${kind}`, download: "" }
    return kind === "eval.mjs"
      ? h("a", { ...link, title: "The file holds the caller's words" }, label)
      : h("a", { ...link, ariaLabel: `Download ${label}` }, `↓ ${label}`)
  }

  const show = (view: CallView) => {
    const { hasAudio, live, report } = (shown = view)
    const reason = report.end?.reason
    if (!body.isConnected) page.append(body)
    about.textContent = [
      ...new Set([report.provider, report.model]),
      date(report.startedAtMs),
      report.redactedRecords > 0 && `${counted(report.redactedRecords, "record")} redacted`
    ]
      .filter(Boolean)
      .join(" · ")
    damage.show(
      view.damage &&
        `Damaged: the log cannot be read past ${clock(report.durationMs)}. All before that is shown. ${view.damage}`
    )
    const lackingMs = view.gaps.reduce((sum, { ms }) => sum + ms, 0)
    const gaps = `${duration(lackingMs)} of audio is lacking, in ${counted(view.gaps.length, "gap")} on the timeline.`
    lacking.show(view.gaps.length === 0 ? undefined : gaps, "warn")
    ending.show(reason && endingText(reason), reason && isFailure(reason) ? "bad" : "")
    const hasCaller = report.audio.inputMs > 0 || report.messages.some(({ role }) => role === "user")
    const offered = [
      ...Object.entries(downloads).filter(([kind]) => hasAudio || kind !== "wav"),
      ...(live ? [view.isPaused ? ["resume", "Resume recording"] : ["pause", "Pause recording"]] : []),
      ...(live ? [["end", "End call"]] : hasCaller ? [["eval.mjs", "Save as an eval"]] : [])
    ]
    sync(actions, offered, actionOf)
    sync(figures, figuresOf(report), figure)
    errorsPanel.hidden = report.errors.length === 0
    sync(errors, report.errors, ({ atMs, code, message, recoverable, type }) =>
      h("li", `notice ${recoverable ? "warn" : "bad"}`, `${clock(atMs)} ${code ?? type}: `, h("bdi", {}, message))
    )
    metadata.show(fieldsOf(report.metadata ?? {}, ""))
    notes.show(view.notes.flatMap(noteFields))
    usagePanel.hidden = report.usage.length === 0
    sync(usage, report.usage.map(usageRow), (cells) => row(...cells))
    transcript.show(view)
    void timeline.show(view)
    void events.refresh()
  }

  /** After each answer of the server, or the lack of one. */
  const showState = (problem: Problem | undefined) => {
    const isAway = problem?.status === 0
    connection.show(problem && (isAway ? `${problem.message} Trying again…` : problem.message))
    if (problem?.status === 404) {
      shown = undefined
      timeline.stop()
      body.remove()
      for (const part of [about, actions]) fill(part)
    }
    if (isAway) timeline.onAway()
    if (wasAway && problem === undefined) {
      timeline.recover()
      void events.refresh()
    }
    wasAway = problem !== undefined
    // Whether a call is still live cannot be known without the server.
    const isUnknown = problem !== undefined && shown?.live === true
    const call = shown && { live: shown.live, isDamaged: shown.damage !== undefined, reason: shown.report.end?.reason }
    sync(status, call ? [{ call, isUnknown }] : [], () =>
      isUnknown || !call ? badge("Not known", "warn") : statusBadge(call)
    )
  }

  connection.show("Reading the call…", "")
  void follow({ sessionId, peaks: true }, signal, show, showState)
  const heading = h("div", "heading", h("div", {}, h("h1", {}, sessionId, status), about), actions)
  const page = h("div", "stack", heading, connection.element, refusal.element)
  return page
}
