import { VoiceClient } from "effect-duplex/browser"
import { follow, get } from "./api.ts"
import { fill, h, notice, panel } from "./dom.ts"
import { words } from "./format.ts"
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

/** It is made once, so that a call goes on while another view is open. */
export const makeTalkPage = () => {
  const button = h("button", "primary talk", "Start call")
  const mute = h("button", { disabled: true, ariaPressed: "false" }, "Mute")
  const status = h("p", { className: "status", role: "status" }, "Ready. It will ask for your microphone.")
  const [input, output] = [meter("caller", "You"), meter("agent", "Agent")]
  const text = h("input", { placeholder: "Type a message", ariaLabel: "Message", autocomplete: "off" })
  const form = h("form", "controls", text, h("button", {}, "Send"))
  const [problem, link, conversation] = [h("div"), h("div"), h("div", {}, makeTranscript().element)]
  let call: VoiceClient.Call | undefined
  let following: { readonly sessionId: string; readonly stop: AbortController } | undefined

  let transport: VoiceClient.Options["transport"]
  get<{ webRtc: boolean }>("server", new AbortController().signal).then(
    ({ webRtc }) => (transport = webRtc ? "webrtc" : "websocket"),
    () => {}
  )

  const animate = () => {
    const levels = call?.levels()
    input.bar.style.scale = `${Math.min(1, 1.8 * Math.sqrt(levels?.input ?? 0))} 1`
    output.bar.style.scale = `${Math.min(1, 1.8 * Math.sqrt(levels?.output ?? 0))} 1`
    if (call !== undefined) requestAnimationFrame(animate)
  }

  const watch = (sessionId: string) => {
    if (following?.sessionId === sessionId) return
    following?.stop.abort()
    following = { sessionId, stop: new AbortController() }
    const transcript = makeTranscript()
    fill(conversation, transcript.element)
    fill(link, h("a", { href: `#/calls/${sessionId}` }, "Look inside this call →"))
    // The status line already says when the server is away.
    void follow(
      sessionId,
      following.stop.signal,
      (view) => transcript.show(view),
      () => {}
    )
  }

  const onState = (state: VoiceClient.State) => {
    const over = state.status === "closed"
    if (over) call = undefined
    if (state.status === "live") watch(state.sessionId)
    const why =
      over && (state.message ?? (state.reason === "socket_closed" && "The connection to the server was lost."))
    fill(problem, why && notice(why, "bad"))
    status.textContent = !over
      ? statuses[state.status]
      : state.reason === "client_stopped"
        ? "The call has ended."
        : `Ended: ${words(state.reason)}.`
    button.textContent = over ? "Start call" : "End call"
    button.className = over ? "primary talk" : "danger talk"
    mute.disabled = over
  }

  const start = (microphone?: false) => {
    mute.ariaPressed = "false"
    call = VoiceClient.start({
      url: "voice",
      resumable: true,
      transport,
      microphone,
      onUnsent(unsent, why) {
        text.value = unsent + text.value
        fill(problem, notice(`Not sent: ${why}`, "warn"))
      },
      onState,
      onError: (message) => fill(problem, notice(message, "warn"))
    })
    animate()
    return call
  }

  button.onclick = () => (call === undefined ? start() : call.stop())
  mute.onclick = () => {
    mute.ariaPressed = String(mute.ariaPressed !== "true")
    call?.mute(mute.ariaPressed === "true")
  }
  form.onsubmit = (event) => {
    event.preventDefault()
    const typed = text.value
    text.value = ""
    if (typed.trim() !== "") (call ?? start(false)).sendText(typed)
  }
  window.addEventListener("pagehide", () => call?.stop())

  const controls = h(
    "section",
    { className: "panel phone", ariaLabel: "Call" },
    button,
    status,
    input.element,
    output.element,
    mute,
    problem,
    link
  )
  return (main: HTMLElement) =>
    fill(
      main,
      h("div", "heading", h("h1", {}, "Talk")),
      h("div", "columns talking", controls, panel("Conversation", conversation, form))
    )
}
