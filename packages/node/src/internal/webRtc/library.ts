/**
 * As much of `@roamhq/wrtc` as we use. It is libwebrtc, with Opus, the jitter buffer and loss concealment. Its own types
 * need the DOM's.
 */
import { createRequire } from "node:module"

export const libraryName = "@roamhq/wrtc"

interface Description {
  readonly type: "offer" | "answer"
  readonly sdp: string
}

interface Track {
  stop(): void
}

interface Channel {
  readonly readyState: string
  readonly bufferedAmount: number
  onmessage: ((event: { readonly data: string | ArrayBuffer }) => void) | null
  onclose: (() => void) | null
  send(data: string | Uint8Array): void
}

interface Connection {
  readonly connectionState: string
  readonly iceGatheringState: string
  readonly localDescription: Description
  onconnectionstatechange: (() => void) | null
  onicegatheringstatechange: (() => void) | null
  ondatachannel: (() => void) | null
  addTrack(track: Track): void
  getReceivers(): ReadonlyArray<{ readonly track: Track }>
  createDataChannel(label: string, options: { readonly negotiated: true; readonly id: number }): Channel
  createAnswer(): Promise<Description>
  setLocalDescription(description: Description): Promise<void>
  setRemoteDescription(description: Description): Promise<void>
  close(): void
}

/** Ten milliseconds. */
interface Sound {
  readonly samples: Int16Array
  readonly sampleRate: number
  readonly channelCount: 1 | 2
}

export interface Library {
  readonly RTCPeerConnection: new (configuration: object) => Connection
  readonly nonstandard: {
    readonly RTCAudioSource: new () => { createTrack(): Track; onData(sound: Sound): void }
    readonly RTCAudioSink: new (track: Track) => { ondata: ((sound: Sound) => void) | null; stop(): void }
  }
}

export const loadLibrary = (): Library => createRequire(import.meta.url)(libraryName)
