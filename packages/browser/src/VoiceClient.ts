/**
 * A call from a web page: the microphone, the speaker and the connection to a bridge. It uses no framework, and no Effect.
 */
import type { ClientFrame, ServerFrame, VisibleEvent } from "effect-duplex/protocol"
import { makeAudio } from "./internal/audio.ts"
import { openLink } from "./internal/link.ts"
import { makeMicrophone } from "./internal/microphone.ts"
import { makeOutbox } from "./internal/outbox.ts"
import { toPlayer } from "./internal/player.ts"

export type State =
  | { readonly status: "asking_microphone" | "connecting" | "reconnecting" }
  | {
      readonly status: "live"
      readonly sessionId: string
      /** What carries the call now. */
      readonly transport: "websocket" | "webrtc"
      /** Set from when the microphone was unplugged or revoked until `setMicrophone` finds one. */
      readonly microphone?: "lost"
    }
  /** Besides the server's reasons: `microphone_denied`, `microphone_unavailable` and `client_failed`. */
  | { readonly status: "closed"; readonly reason: string; readonly message?: string | undefined }

export interface Options extends Omit<Extract<ClientFrame, { readonly type: "start" }>, "type"> {
  /** The bridge's URL. It may be relative to the page. */
  readonly url: string
  /** Default `websocket`. With `webrtc`, the call falls back to the socket if it has not connected in 4 seconds. */
  readonly transport?: "websocket" | "webrtc" | undefined
  /** STUN and TURN servers for WebRTC. By default none is contacted. */
  readonly iceServers?: ReadonlyArray<RTCIceServer> | undefined
  /** `false` for a call of typed text alone, an `id` from `microphones`, or further constraints. */
  readonly microphone?: false | string | MediaTrackConstraints | undefined
  /** The bridge's `inputSampleRate`. Default 24,000. */
  readonly sampleRate?: number | undefined
  readonly onState?: ((state: State) => void) | undefined
  readonly onEvent?: ((event: VisibleEvent) => void) | undefined
  /** Something was refused or lost, and the call goes on. */
  readonly onError?: ((message: string) => void) | undefined
  /** Hands back a typed message that was refused, or had no receipt when the call ended. Without it, `onError` is told. */
  readonly onUnsent?: ((text: string, why: string) => void) | undefined
}

export interface Call {
  readonly state: () => State
  /** The message reaches the session once, across reconnections too, or it goes to `onUnsent`. */
  readonly sendText: (text: string) => void
  /** A muted microphone sends silence. */
  readonly mute: (muted: boolean) => void
  /** Changes to another microphone, or to the default one. If it cannot, it tells `onError` and keeps the one in use. */
  readonly setMicrophone: (microphone?: string | MediaTrackConstraints) => Promise<boolean>
  /** The RMS of the microphone and the speaker just now, from 0 to 1. */
  readonly levels: () => { readonly input: number; readonly output: number }
  /** Releases the microphone at once. The state is `closed` within 2 seconds. */
  readonly stop: (reason?: string) => void
}

/** The microphones to choose from. A browser lists them only once the page has been allowed one. */
export const microphones = async (): Promise<ReadonlyArray<{ readonly id: string; readonly label: string }>> =>
  (await navigator.mediaDevices.enumerateDevices())
    .filter(({ deviceId, kind }) => kind === "audioinput" && deviceId !== "")
    .map(({ deviceId, label }) => ({ id: deviceId, label }))

/** What a page's callback throws is the page's error, and the call goes on. */
const guarded =
  <Given extends Array<unknown>>(callback: ((...given: Given) => void) | undefined) =>
  (...given: Given) => {
    try {
      callback?.(...given)
    } catch (error) {
      reportError(error)
    }
  }

/** Starts a call. Browsers allow sound only after a click or a key press, so call it from one. */
export const start = (options: Options): Call => {
  const { onError: _error, onEvent: _event, onState: _state, onUnsent, ...settings } = options
  const [onError, onEvent, onState] = [guarded(options.onError), guarded(options.onEvent), guarded(options.onState)]
  const { iceServers = [], microphone: wanted, sampleRate = 24_000, transport, url, ...request } = settings
  const handingBack = new Set<string>()
  const handBack = (text: string, why: string) => {
    // If `onUnsent` sends the same text again and that fails at once, it must not recurse for ever.
    if (handingBack.has(text)) return
    handingBack.add(text)
    if (onUnsent === undefined) onError(why)
    else guarded(onUnsent)(text, why)
    handingBack.delete(text)
  }
  const outbox = makeOutbox(handBack)
  const audio = makeAudio(sampleRate, (frame) => link?.send(frame))
  let state: State = { status: wanted === false ? "connecting" : "asking_microphone" }
  let link: ReturnType<typeof openLink> | undefined
  let isOver = false
  let isMicrophoneLost = false
  let lastError: string | undefined

  const enter = (next: State) => {
    if (state.status === "closed") return
    state = next
    onState(next)
  }

  const enterLive = (live: Extract<State, { readonly status: "live" }>) => {
    const { microphone: _, ...rest } = live
    enter(isMicrophoneLost ? { ...rest, microphone: "lost" } : rest)
  }

  const release = () => {
    isOver = true
    microphone.release()
    audio.close()
  }

  const close = (reason: string, message = lastError) => {
    release()
    enter({ status: "closed", reason, message })
    outbox.refuseAll("The call ended before the message was sent")
  }

  const stop = (reason?: string) => {
    if (isOver) return
    release()
    audio.silenceTrack()
    if (link === undefined) close(reason ?? "client_stopped")
    else link.stop(reason)
  }

  const fail = (error: unknown) => {
    if (isOver) return
    close("client_failed", String(error))
    link?.stop("client_failed")
  }

  const microphone = makeMicrophone((stream) => {
    audio.listenTo(stream).catch(fail)
    link?.sendTrack(microphone.track())
    if (isMicrophoneLost === (stream === undefined)) return
    isMicrophoneLost = stream === undefined
    if (state.status === "live") enterLive(state)
    if (isMicrophoneLost) onError("The microphone was unplugged or blocked, so the agent cannot hear you.")
  })

  const onFrame = (frame: ServerFrame | Uint8Array, carriedBy: "websocket" | "webrtc") => {
    const order = toPlayer(frame)
    if (order !== undefined) audio.tell(order)
    if (frame instanceof Uint8Array) return
    // An error that explains a close comes right before it.
    lastError = frame.type === "error" ? frame.message : undefined
    if (frame.type === "started") enterLive({ status: "live", sessionId: frame.sessionId, transport: carriedBy })
    else if (frame.type === "error") onError(frame.message)
    else if (frame.type === "event") onEvent(frame.event)
  }

  const firstMicrophone = wanted === false ? undefined : microphone.use(wanted)

  const open = async () => {
    if (isOver) return
    enter(state)
    const problem = await firstMicrophone
    if (problem !== undefined) return close(problem.reason, problem.message)
    enter({ status: "connecting" })
    if (!isOver) await audio.open()
    if (isOver) return
    const media =
      transport === "webrtc" ? { iceServers, microphone: microphone.track, play: audio.playTrack } : undefined
    link = openLink(
      { url: new URL(url, location.href).href, start: { type: "start", ...request }, media, outbox },
      { frame: onFrame, closed: close, reconnecting: () => enter({ status: "reconnecting" }) }
    )
  }
  queueMicrotask(() => void open().catch(fail))

  return {
    stop,
    state: () => state,
    mute: microphone.mute,
    levels: audio.levels,
    sendText(text) {
      const id = isOver ? void handBack(text, "The call has ended") : outbox.add(text)
      if (id !== undefined) link?.sendText(id, text)
    },
    async setMicrophone(next) {
      const problem = await microphone.use(next)
      if (problem !== undefined) onError(problem.message)
      return problem === undefined && !isOver
    }
  }
}
