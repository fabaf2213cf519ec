import type { ClientFrame } from "effect-duplex/protocol"
import { makePlayer, type ToPlayer } from "./player.ts"
import { worklet } from "./worklet.ts"

const meter = (source: AudioNode) => {
  const analyser = new AnalyserNode(source.context, { fftSize: 1024 })
  const samples = new Float32Array(analyser.fftSize)
  source.connect(analyser)
  return () => {
    analyser.getFloatTimeDomainData(samples)
    return Math.hypot(...samples) / Math.sqrt(samples.length)
  }
}

/** Takes out what is too high for `sampleRate`, which would otherwise come back as noise. */
const lowPass = (source: AudioNode, sampleRate: number) =>
  [-5.7, -3, 5.7].reduce(
    (node, Q) => node.connect(new BiquadFilterNode(source.context, { frequency: 0.42 * sampleRate, Q })),
    source
  )

/** The page's side of a call's sound: it captures the microphone, and plays the agent from frames or from a track. */
export const makeAudio = (sampleRate: number, send: (frame: ClientFrame | Int16Array<ArrayBuffer>) => void) => {
  const context = new AudioContext({ sampleRate, latencyHint: "interactive" })
  const loaded = new Map<BaseAudioContext, Promise<void>>()
  let atDeviceRate: AudioContext | undefined
  let player: AudioWorkletNode | undefined
  let capture: AudioWorkletNode | undefined
  let microphone: AudioNode | undefined
  const meters: Partial<Record<"microphone" | "player" | "track", (() => number) | undefined>> = {}
  let element: HTMLAudioElement | undefined
  let isClosed = false

  const load = (into: BaseAudioContext) => {
    const known = loaded.get(into)
    if (known !== undefined) return known
    // A bundler that keeps names wraps each function in a call to a helper, which the audio thread does not have.
    const code = `const __name = (f) => f; (${worklet.toString()})(${makePlayer.toString()}, ${sampleRate})`
    const url = URL.createObjectURL(new Blob([code], { type: "text/javascript" }))
    const loading = into.audioWorklet.addModule(url).finally(() => URL.revokeObjectURL(url))
    loaded.set(into, loading)
    return loading
  }

  const makeNode = (into: BaseAudioContext, name: string, options: AudioWorkletNodeOptions) => {
    const node = new AudioWorkletNode(into, name, options)
    node.port.onmessage = ({ data }) => void (isClosed || send(data))
    return node
  }

  /** Firefox before 148 joins a stream only to a context at the device's own rate. */
  const sourceOf = (stream: MediaStream) => {
    try {
      return context.createMediaStreamSource(stream)
    } catch {
      return (atDeviceRate ??= new AudioContext()).createMediaStreamSource(stream)
    }
  }

  return {
    async open() {
      await load(context)
      if (isClosed) return
      player = makeNode(context, "duplex-player", { numberOfInputs: 0, outputChannelCount: [1] })
      player.connect(context.destination)
      meters.player = meter(player)
      void context.resume()
    },

    /** Captures this microphone in place of the last. */
    async listenTo(stream: MediaStream | undefined) {
      microphone?.disconnect()
      const source = (microphone = stream && sourceOf(stream))
      meters.microphone = source && meter(source)
      if (source === undefined) return
      await load(source.context)
      if (isClosed || source !== microphone) return
      const shape = { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" } as const
      capture ??= makeNode(source.context, "duplex-capture", shape)
      const filtered = source.context.sampleRate > sampleRate ? lowPass(source, sampleRate) : source
      filtered.connect(capture)
    },

    tell: (order: ToPlayer) => player?.port.postMessage(order),

    /** A track is played by an element, where the browser's echo canceller is sure to hear it. */
    playTrack(this: void, stream: MediaStream) {
      if (isClosed) return
      element = Object.assign(new Audio(), { srcObject: stream })
      meters.track = meter(sourceOf(stream))
      // It is refused only until the page may make sound, as a context is.
      const retry = () => void (isClosed || element?.play().catch(() => {}))
      element.play().catch(() => addEventListener("click", retry, { once: true }))
    },

    /** A track otherwise plays until its connection is closed. */
    silenceTrack: () => element?.pause(),

    levels: () => ({
      input: meters.microphone?.() ?? 0,
      output: Math.max(meters.player?.() ?? 0, meters.track?.() ?? 0)
    }),

    close() {
      if (isClosed) return
      isClosed = true
      meters.microphone = meters.player = meters.track = undefined
      void context.close()
      void atDeviceRate?.close()
    }
  }
}
