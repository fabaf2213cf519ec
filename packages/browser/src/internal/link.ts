import type { ClientFrame, ServerFrame } from "effect-duplex/protocol"
import type { Outbox } from "./outbox.ts"
import { type Listener, type Media, openPeer, openSocket, type Transport, type TransportName } from "./transports.ts"

/** A server that closes with one of these may be back, or another may take the call. */
const worthAnotherTry = new Set([
  "socket_closed",
  "session_suspended",
  "resume_failed",
  "taken_over",
  "storage_error",
  "at_capacity"
])

const retryForMs = 60_000

/** For the server's last events after a stop. A dead network or a frozen server never sends them. */
const stopWithinMs = 1500

/** For WebRTC to connect, before the socket is tried. */
const fallBackAfterMs = 4000

/**
 * Seconds without a frame after which the server, which is pinged each second, counts as gone. `stalled` applies when
 * WebRTC's audio has stopped too, and `final` to a call that cannot resume.
 */
const patience = { resumable: 6, stalled: 2, final: 20 }

/** For a closing peer's last frame to leave, and the agent's last words to come out of its jitter buffer. */
const lingerMs = 300

/** About ten seconds of audio, kept while there is no connection. */
const maxHeld = 500

/** What a browser has not managed to send, besides typed messages. Past this the network is as good as gone. */
const maxUnsentBytes = 512 * 1024

type Outgoing = ClientFrame | Int16Array<ArrayBuffer>

/**
 * The connection to the bridge: WebRTC if `media` is given and that works, or else the socket. A resumable call gets a
 * new one when it is lost, and the events that it missed.
 */
export const openLink = (
  call: {
    readonly url: string
    readonly start: ClientFrame
    readonly media: Media | undefined
    readonly outbox: Outbox
  },
  on: {
    readonly frame: (frame: ServerFrame | Uint8Array, transport: TransportName) => void
    readonly reconnecting: () => void
    readonly closed: (reason: string, message?: string) => void
  }
) => {
  const { media, outbox, start, url } = call
  const held: Array<Outgoing> = []
  let transport: Transport | undefined
  let phase: "connecting" | "open" | "started" = "connecting"
  let resume: { readonly sessionId: string; readonly resumeToken: string } | undefined
  /** From the answer to the ping that opens each connection, which comes before `started`. */
  let maxFrameBytes = Infinity
  let afterSequence = 0
  let hasPeerOpened = false
  let stopReason: string | undefined
  let lostAt: number | undefined
  let attempt = 0
  let quietSeconds = 0
  let typedBytes = 0
  let timer: number | undefined

  const write = (frame: Outgoing) =>
    frame instanceof Int16Array ? transport?.sendAudio(frame) : transport?.send(JSON.stringify(frame))

  const writeText = (id: number, text: string) => {
    const frame = JSON.stringify({ type: "text", text, id })
    const bytes = new Blob([frame]).size
    if (bytes > maxFrameBytes) return outbox.refuse(id, `A message may hold about ${maxFrameBytes} bytes`)
    if (!outbox.mayTry(id)) return
    typedBytes += bytes
    transport?.send(frame)
  }

  const drop = (linger = 0) => {
    transport?.close(linger)
    transport = undefined
    phase = "connecting"
    quietSeconds = typedBytes = 0
    window.clearTimeout(timer)
  }

  const lost = (reason: string, { linger = 0, message }: { linger?: number; message?: string } = {}) => {
    drop(linger)
    const isTooLate = performance.now() - (lostAt ??= performance.now()) > retryForMs
    if (resume === undefined || !worthAnotherTry.has(reason) || isTooLate) {
      window.clearInterval(heartbeat)
      return on.closed(reason === "socket_closed" ? (stopReason ?? reason) : reason, message)
    }
    timer = window.setTimeout(
      () => connect(hasPeerOpened),
      Math.min(2000, 100 * 2 ** attempt++) * (0.5 + Math.random() / 2)
    )
    on.reconnecting()
  }

  // Ticks are counted, and not time, so a page that was asleep does not blame the server.
  const heartbeat = window.setInterval(() => {
    if (transport === undefined) return
    const kind = resume === undefined ? "final" : transport.hasStalled?.() ? "stalled" : "resumable"
    if (++quietSeconds > patience[kind]) {
      lost("socket_closed", { message: "The server has stopped answering." })
    } else if (phase !== "connecting") write({ type: "ping" })
  }, 1000)

  const receive = (frame: ServerFrame, name: TransportName) => {
    if (frame.type === "pong") return void (maxFrameBytes = frame.maxFrameBytes ?? Infinity)
    if (frame.type === "receipt") return outbox.confirm(frame.id)
    if (frame.type === "closed") return lost(frame.reason, { linger: stopReason === undefined ? lingerMs : 0 })
    if (frame.type === "error" && frame.id !== undefined) return outbox.refuse(frame.id, frame.message)
    if (frame.type === "event") afterSequence = frame.event.sequence
    if (frame.type === "started") {
      if (frame.resumeToken !== undefined) resume = { sessionId: frame.sessionId, resumeToken: frame.resumeToken }
      phase = "started"
      attempt = 0
      lostAt = undefined
      held.splice(0).forEach(write)
      for (const [id, text] of outbox.waiting()) writeText(id, text)
      // The page may have stopped the call on being handed a message back.
      if (stopReason !== undefined) return
    }
    on.frame(frame, name)
  }

  const fallBack = () => {
    drop()
    connect(false)
  }

  const connect = (triesPeer: boolean) => {
    const peerMedia = triesPeer ? media : undefined
    const name = peerMedia ? "webrtc" : "websocket"
    const listener: Listener = {
      open() {
        window.clearTimeout(timer)
        hasPeerOpened ||= name === "webrtc"
        phase = "open"
        quietSeconds = 0
        write({ type: "ping" })
        write(resume === undefined ? start : { type: "resume", ...resume, afterSequence })
      },
      frame(data) {
        quietSeconds = 0
        if (typeof data === "string") receive(JSON.parse(data), name)
        else on.frame(data, name)
      },
      close: () => (peerMedia && phase === "connecting" ? fallBack() : lost("socket_closed"))
    }
    transport = peerMedia ? openPeer(url, peerMedia, listener) : openSocket(url, listener)
    if (peerMedia) timer = window.setTimeout(fallBack, fallBackAfterMs)
  }

  try {
    // Some browsers and their extensions take WebRTC away.
    connect(typeof RTCPeerConnection === "function")
  } catch (error) {
    window.clearInterval(heartbeat)
    throw error
  }

  return {
    send(frame: Outgoing) {
      const unsent = phase === "started" ? (transport?.unsentBytes() ?? 0) : 0
      typedBytes = Math.min(typedBytes, unsent)
      if (unsent > maxUnsentBytes + typedBytes) lost("socket_closed")
      if (phase === "started") write(frame)
      else if (held.push(frame) > maxHeld) held.shift()
    },

    /** For a message in the outbox. Without a connection it stays there. */
    sendText: (id: number, text: string) => void (phase === "started" && writeText(id, text)),

    sendTrack: (track: MediaStreamTrack | undefined) => transport?.sendTrack?.(track),

    /** Asks the server to end the call, or gives it up if there is no server to ask. */
    stop(reason: string | undefined) {
      resume = undefined
      stopReason = reason ?? "client_stopped"
      if (phase !== "connecting") write({ type: "stop", reason })
      if (phase !== "started") return lost("socket_closed", { linger: phase === "open" ? lingerMs : 0 })
      timer = window.setTimeout(() => lost("socket_closed"), stopWithinMs)
    }
  }
}
