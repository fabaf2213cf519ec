import type { ClientFrame, ServerFrame } from "effect-duplex/protocol"

/** A server that closes with one of these may be back, or another may take the call. */
const worthAnotherTry = new Set(["session_suspended", "resume_failed", "taken_over", "storage_error"])

const retryForMs = 60_000

/** For the server's last events after a stop. A dead network or a frozen server never sends them. */
const stopWithinMs = 10_000

/** About ten seconds of audio, kept while there is no connection. */
const maxHeld = 500

/** What a browser has not managed to send. Past this the network is as good as gone. */
const maxUnsentBytes = 512 * 1024

type Outgoing = ClientFrame | Int16Array<ArrayBuffer>

/** The socket to the bridge. A resumable call gets a new one when it is lost, and the events that it missed. */
export const openLink = (
  url: string,
  start: ClientFrame,
  on: {
    readonly frame: (frame: ServerFrame | ArrayBuffer) => void
    readonly reconnecting: () => void
    readonly closed: (reason: string) => void
  }
) => {
  const held: Array<Outgoing> = []
  let socket: WebSocket | undefined
  let resume: { readonly sessionId: string; readonly resumeToken: string } | undefined
  let afterSequence = 0
  let started = false
  let lostAt: number | undefined
  let attempt = 0
  let timer: number | undefined

  const write = (frame: Outgoing) => socket?.send(frame instanceof Int16Array ? frame : JSON.stringify(frame))

  const drop = () => {
    if (socket !== undefined) socket.onmessage = socket.onclose = null
    socket?.close()
    socket = undefined
    started = false
    window.clearTimeout(timer)
  }

  const lost = (reason: string) => {
    drop()
    const mayReturn =
      reason === "socket_closed" || (resume !== undefined && (worthAnotherTry.has(reason) || reason === "at_capacity"))
    if (resume === undefined || !mayReturn || performance.now() - (lostAt ??= performance.now()) > retryForMs) {
      return on.closed(reason)
    }
    on.reconnecting()
    timer = window.setTimeout(connect, Math.min(2000, 100 * 2 ** attempt++) * (0.5 + Math.random() / 2))
  }

  const receive = (frame: ServerFrame) => {
    if (frame.type === "closed") return lost(frame.reason)
    if (frame.type === "event") afterSequence = frame.event.sequence
    if (frame.type === "started") {
      if (frame.resumeToken !== undefined) resume = { sessionId: frame.sessionId, resumeToken: frame.resumeToken }
      started = true
      attempt = 0
      lostAt = undefined
      held.splice(0).forEach(write)
    }
    on.frame(frame)
  }

  const connect = () => {
    socket = new WebSocket(url)
    socket.binaryType = "arraybuffer"
    socket.onopen = () => write(resume === undefined ? start : { type: "resume", ...resume, afterSequence })
    socket.onmessage = ({ data }) => (typeof data === "string" ? receive(JSON.parse(data)) : on.frame(data))
    socket.onclose = () => lost("socket_closed")
  }
  connect()

  return {
    send(frame: Outgoing) {
      if (started && (socket?.bufferedAmount ?? 0) > maxUnsentBytes) lost("socket_closed")
      if (started) return write(frame)
      // The oldest audio goes first, and typed text stays.
      if (held.push(frame) > maxHeld) {
        held.splice(
          Math.max(
            0,
            held.findIndex((each) => each instanceof Int16Array)
          ),
          1
        )
      }
    },

    /** Asks the server to end the call, or gives it up if there is no server to ask. */
    stop(reason: string | undefined) {
      resume = undefined
      const giveUp = () => lost(reason ?? "client_stopped")
      if (!started) return giveUp()
      write({ type: "stop", reason })
      window.clearTimeout(timer)
      timer = window.setTimeout(giveUp, stopWithinMs)
    }
  }
}
