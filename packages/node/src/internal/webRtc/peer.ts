/**
 * One browser's WebRTC connection, made to look like a client of the native wire: its speech comes as PCM frames, and the
 * agent's is queued, played and reported on as the browser does over a socket.
 */
import { setTimeout } from "node:timers"
import { Bytes } from "effect"
import type { Converter } from "#audio/converter"
import { readFrames, sendFrame } from "#browser/channelFrames"
import { makePlayer, toPlayer } from "#browser/player"
import { messageOf } from "#common/text"
import type { Library } from "./library.ts"
import type { FromPeer, Settings } from "./messages.ts"

const outputRate = 24_000

/** For a STUN or TURN server to answer. The browser then gets the addresses that are known. */
const gatherWithinMs = 1500

/** For a client to take its last frames and close. */
const partingMs = 2000

/** Above what the bridge lets a client fall behind, which a client could hide by sending reports of its own. */
const maxQueuedMs = 15 * 60_000

export const openPeer = (
  { nonstandard, RTCPeerConnection }: Library,
  { offer, settings }: { readonly offer: string; readonly settings: Settings },
  converter: Converter,
  tell: (message: FromPeer) => void
) => {
  const { iceServers, inputSampleRate, maxFrameBytes, portRange } = settings
  const connection = new RTCPeerConnection({ iceServers, bundlePolicy: "max-bundle", ...(portRange && { portRange }) })
  const channel = connection.createDataChannel("frames", { negotiated: true, id: 0 })
  const source = new nonstandard.RTCAudioSource()
  const track = source.createTrack()
  const player = makePlayer(outputRate, (frame) => tell({ frame: JSON.stringify(frame) }))
  const sound = { samples: new Int16Array(outputRate / 100), sampleRate: outputRate, channelCount: 1 } as const
  const early: Array<string> = []
  let sink: InstanceType<typeof nonstandard.RTCAudioSink> | undefined
  let heard: Uint8Array = new Uint8Array()
  let hasSounded = false
  let hasSpoken = false
  let isConnected = false
  let isGone = false
  let timer: NodeJS.Timeout | undefined

  const destroy = (reason?: string) => {
    if (isGone) return
    isGone = true
    isConnected = false
    clearTimeout(timer)
    channel.onmessage = channel.onclose = null
    // The library may crash if it is closed from inside one of its own callbacks.
    setImmediate(() => {
      sink?.stop()
      track.stop()
      connection.close()
      tell({ closed: reason })
    })
  }

  /** The jitter buffer gives silence from the start, also for a client that has no microphone. */
  const hear: NonNullable<typeof sink>["ondata"] = ({ channelCount, sampleRate, samples }) => {
    if (isGone || !hasSpoken || !(hasSounded ||= samples.some((sample) => sample !== 0))) return
    const data = new Uint8Array(samples.buffer, samples.byteOffset, samples.byteLength)
    heard = Bytes.concat([heard, converter.push({ channels: channelCount, sampleRate, data })])
    const frameBytes = 2 * Math.round(inputSampleRate / 50)
    if (heard.length < frameBytes) return
    tell({ frame: heard.subarray(0, frameBytes) })
    heard = heard.subarray(frameBytes)
  }

  const write = (frame: string) => {
    try {
      sendFrame(channel, frame)
    } catch {
      destroy()
    }
  }

  const read = readFrames((frame) => tell({ frame }))
  channel.onmessage = ({ data }) => {
    hasSpoken = true
    // As on a socket, a frame that is somewhat too large is read, so that the bridge can say why it closes.
    if (read(data) > 4 * maxFrameBytes) destroy("frame_too_large")
  }
  channel.onclose = connection.ondatachannel = () => destroy()
  connection.onconnectionstatechange = () => {
    if (isGone) return
    isConnected = connection.connectionState === "connected"
    if (connection.connectionState === "failed") destroy()
  }

  const answer = async () => {
    await connection.setRemoteDescription({ type: "offer", sdp: offer })
    if (isGone) return
    connection.addTrack(track)
    sink = connection.getReceivers().map((receiver) => new nonstandard.RTCAudioSink(receiver.track))[0]
    if (sink !== undefined) sink.ondata = hear
    const gathered = new Promise<void>((resolve) => {
      connection.onicegatheringstatechange = () => connection.iceGatheringState === "complete" && resolve()
      timer = setTimeout(resolve, gatherWithinMs)
    })
    await connection.setLocalDescription(await connection.createAnswer())
    await gathered
    if (!isGone) tell({ answer: connection.localDescription.sdp })
  }
  answer().catch((error) => {
    if (!isGone) tell({ refused: messageOf(error) })
    destroy()
  })

  return {
    destroy,

    send(frame: string | Uint8Array) {
      const order = toPlayer(typeof frame === "string" ? JSON.parse(frame) : frame)
      if (order !== undefined) player.tell(order)
      if (typeof frame !== "string" || isGone) return
      // The bridge speaks first only to say why it closes.
      if (hasSpoken && early.length === 0) write(frame)
      else early.push(frame)
    },

    /** Plays the next 10 ms. */
    play() {
      if (!isConnected) return
      if (early.length > 0 && channel.readyState === "open") early.splice(0).forEach(write)
      player.render(sound.samples.fill(0))
      source.onData(sound)
    },

    /** Is called about once a second. */
    check() {
      if (player.queuedMs() > maxQueuedMs) destroy("client_too_slow")
      else tell({ unsentBytes: channel.bufferedAmount })
    },

    close() {
      if (!isConnected) return destroy()
      clearTimeout(timer)
      timer = setTimeout(destroy, partingMs)
    }
  }
}
