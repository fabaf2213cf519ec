import { VoiceClient } from "effect-duplex/browser"
import { endingText } from "#history/endings"
import { isFailure } from "#history/failed"
import type { ServerInfo } from "../src/internal/routes.ts"
import type { StartFailure } from "../src/internal/startFailures.ts"
import { follow, get, problemOf } from "./api.ts"
import { fill, h, makeNoticeBoard, panel } from "./dom.ts"
import { makeTranscript } from "./transcript.ts"

const statuses = {
  asking_microphone: "Waiting for the microphone…",
  connecting: "Connecting…",
  reconnecting: "Reconnecting…",
  live: "Live"
}

const meter = (side: string, label: string) => {
  const bar = h("i")
  return {
    bar,
    element: h("div", { className: `meter ${side}`, ariaHidden: "true" }, h("span", {}, label), h("div", {}, bar))
  }
}

/** Why a call ended badly. The bridge tells a client little, so the console's own routes are asked. */
const explain = async ({ message, reason }: Extract<VoiceClient.State, { status: "closed" }>, attempt: string) => {
  if (reason !== "start_failed" && reason !== "socket_closed") {
    return { message: isFailure(reason) && !reason.startsWith("client") ? endingText(reason) : message }
  }
  const fallback = reason === "socket_closed" ? "The connection to the server was lost." : endingText(reason)
  return get<StartFailure | null>(`attempts/${attempt}`).then(
    (failure): Partial<StartFailure> => failure ?? { message: fallback },
    (error) => ({ message: problemOf(error).message })
  )
}

export const makeTalkPage = ({ transport, url }: NonNullable<ServerInfo["voice"]>) => {
  const button = h("button", "primary talk", "Start call")
  const mute = h("button", { disabled: true }, "Mute")
  const status = h("p", { className: "status", role: "status" }, "Ready. It will ask for your microphone.")
  const [input, output] = [meter("caller", "You"), meter("agent", "Agent")]
  const text = h("input", { placeholder: "Type a message", ariaLabel: "Message", autocomplete: "off", dir: "auto" })
  const form = h("form", "controls", text, h("button", {}, "Send"))
  const [problem, link, conversation] = [makeNoticeBoard(), h("div"), h("div")]
  let transcript = makeTranscript()
  let call: VoiceClient.Call | undefined
  let following: { readonly sessionId: string; readonly stop: AbortController } | undefined
  let latestAttempt = ""
  let isMuted = false

  const animate = () => {
    const levels = call?.levels()
    input.bar.style.scale = `${Math.min(1, 1.8 * Math.sqrt(levels?.input ?? 0))} 1`
    output.bar.style.scale = `${Math.min(1, 1.8 * Math.sqrt(levels?.output ?? 0))} 1`
    if (call !== undefined) requestAnimationFrame(animate)
  }

  const linkTo = (sessionId: string) => fill(link, h("a", { href: `#/calls/${sessionId}` }, "Look inside this call →"))

  const watch = (sessionId: string) => {
    if (following?.sessionId === sessionId) return
    following = { sessionId, stop: new AbortController() }
    const { stop } = following
    linkTo(sessionId)
    void follow(
      { sessionId, peaks: false },
      stop.signal,
      (view) => {
        transcript.show(view)
        if (view.report.end !== undefined) stop.abort()
      },
      // The status line already says when the server is away.
      (found) => found?.status === 401 && problem.show(found.message)
    )
  }

  const showStatus = (state: VoiceClient.State) => {
    const isOver = state.status === "closed"
    const aside = state.status === "live" && (state.microphone ? "No microphone" : isMuted && "You are muted")
    status.textContent = isOver ? "The call has ended." : [statuses[state.status], aside].filter(Boolean).join(". ")
    button.textContent = isOver ? "Start call" : "End call"
    button.className = isOver ? "primary talk" : "danger talk"
    mute.textContent = isMuted && !isOver ? "Unmute" : "Mute"
    mute.className = isMuted && !isOver ? "muted" : ""
    if (isOver && document.activeElement === mute) button.focus()
    mute.disabled = isOver
  }

  const onClosed = async (state: Extract<VoiceClient.State, { status: "closed" }>, attempt: string) => {
    call = undefined
    const { message, sessionId }: Partial<StartFailure> = await explain(state, attempt)
    if (attempt !== latestAttempt) return
    if (message === undefined) status.textContent = endingText(state.reason)
    else problem.show(message)
    if (sessionId !== undefined) linkTo(sessionId)
  }

  const start = (microphone?: false) => {
    const attempt = (latestAttempt = Math.random().toString(36).slice(2))
    following?.stop.abort()
    following = undefined
    transcript = makeTranscript()
    fill(conversation, transcript.element)
    fill(link)
    problem.show(undefined)
    isMuted = false
    call = VoiceClient.start({
      url: `${url}${url.includes("?") ? "&" : "?"}attempt=${attempt}`,
      resumable: true,
      transport,
      microphone,
      onState(state) {
        showStatus(state)
        if (state.status === "live") watch(state.sessionId)
        if (state.status === "closed") void onClosed(state, attempt)
      },
      onError: (message) => problem.show(message, "warn"),
      onUnsent(unsent, why) {
        text.value = unsent + text.value
        problem.show(`Not sent: ${why}`, "warn")
      }
    })
    animate()
    return call
  }

  // The second click of a double click would undo the first.
  button.onclick = ({ detail }) => void (detail < 2 && (call === undefined ? start() : call.stop()))
  mute.onclick = () => {
    if (call === undefined) return
    call.mute((isMuted = !isMuted))
    showStatus(call.state())
  }
  form.onsubmit = (event) => {
    event.preventDefault()
    const typed = text.value
    text.value = ""
    if (typed.trim() !== "") (call ?? start(false)).sendText(typed)
  }
  window.addEventListener("pagehide", () => call?.stop())

  fill(conversation, transcript.element)
  const controls = h(
    "section",
    { className: "panel phone", ariaLabel: "Call" },
    button,
    status,
    input.element,
    output.element,
    mute,
    problem.element,
    link
  )
  const columns = h("div", "columns talking", controls, panel("Conversation", conversation, form))
  return {
    element: h("div", "stack", h("div", "heading", h("h1", {}, "Talk")), columns),
    // An element forgets where it was scrolled to while it is off the page.
    show: () => transcript.scrollToEnd()
  }
}
