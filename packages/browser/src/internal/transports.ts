import { readFrames, sendFrame } from "./channelFrames.ts"

export type TransportName = "websocket" | "webrtc"

/** One connection to the bridge. It tells its listener nothing once it has been closed. */
export interface Transport {
  readonly send: (frame: string) => void
  readonly sendAudio: (pcm: Int16Array<ArrayBuffer>) => void
  readonly sendTrack?: (track: MediaStreamTrack | undefined) => void
  /** WebRTC only: whether no audio packet has arrived since the last call of this function. */
  readonly hasStalled?: () => boolean
  readonly unsentBytes: () => number
  /** Speech that has arrived may play on for `lingerMs`. */
  readonly close: (lingerMs: number) => void
}

export interface Listener {
  readonly open: () => void
  readonly frame: (frame: string | Uint8Array) => void
  readonly close: () => void
}

export const openSocket = (url: string, on: Listener): Transport => {
  const socket = new WebSocket(url.replace(/^http/, "ws"))
  socket.binaryType = "arraybuffer"
  socket.onopen = on.open
  socket.onmessage = ({ data }) => on.frame(typeof data === "string" ? data : new Uint8Array(data))
  socket.onclose = on.close
  return {
    send: (frame) => socket.send(frame),
    sendAudio: (pcm) => socket.send(pcm),
    unsentBytes: () => socket.bufferedAmount,
    close() {
      socket.onopen = socket.onmessage = socket.onclose = null
      socket.close()
    }
  }
}

export interface Media {
  readonly iceServers: ReadonlyArray<RTCIceServer>
  readonly microphone: () => MediaStreamTrack | undefined
  readonly play: (stream: MediaStream) => void
}

/** For a STUN or TURN server to give the browser an address. */
const gatherWithinMs = 1000

export const openPeer = (url: string, { iceServers, microphone, play }: Media, on: Listener): Transport => {
  const peer = new RTCPeerConnection({ iceServers: [...iceServers], bundlePolicy: "max-bundle" })
  const { receiver, sender } = peer.addTransceiver(microphone() ?? "audio")
  const channel = peer.createDataChannel("frames", { negotiated: true, id: 0 })
  const offering = new AbortController()
  const read = readFrames(on.frame)
  let lastPacket: number | undefined
  const fail = () => void (offering.signal.aborted || on.close())
  channel.binaryType = "arraybuffer"
  channel.onopen = () => {
    play(new MediaStream([receiver.track]))
    on.open()
  }
  channel.onmessage = ({ data }) => read(data)
  channel.onclose = fail
  peer.onconnectionstatechange = () => peer.connectionState === "failed" && fail()

  const negotiate = async () => {
    await peer.setLocalDescription()
    // Otherwise the server learns the browser's address from its first packet.
    if (iceServers.length > 0) {
      await new Promise((resolve) => {
        peer.onicegatheringstatechange = () => peer.iceGatheringState === "complete" && resolve(undefined)
        window.setTimeout(resolve, gatherWithinMs)
      })
    }
    const request = { body: peer.localDescription?.sdp ?? "", signal: offering.signal }
    const response = await fetch(url.replace(/^ws/, "http"), { ...request, method: "POST", credentials: "include" })
    if (!response.ok) return fail()
    await peer.setRemoteDescription({ type: "answer", sdp: await response.text() })
  }
  negotiate().catch(fail)

  return {
    send: (frame) => void (channel.readyState === "open" && sendFrame(channel, frame)),
    sendAudio: () => {},
    sendTrack: (track) => void sender.replaceTrack(track ?? null).catch(fail),
    hasStalled() {
      const before = lastPacket
      lastPacket = receiver.getSynchronizationSources()[0]?.rtpTimestamp
      return lastPacket !== undefined && lastPacket === before
    },
    unsentBytes: () => channel.bufferedAmount,
    close(lingerMs) {
      offering.abort()
      channel.onopen = channel.onmessage = null
      if (lingerMs === 0) peer.close()
      else window.setTimeout(() => peer.close(), lingerMs)
    }
  }
}
