import type { makePlayer, ToPlayer } from "./player.ts"

declare const sampleRate: number
declare const registerProcessor: (name: string, processor: unknown) => void
declare const AudioWorkletProcessor: new () => { readonly port: MessagePort }

/** Runs on the audio thread. It gets there as its own source text, so it can use nothing from outside itself. */
export function worklet(newPlayer: typeof makePlayer, wireRate: number): void {
  const register = (
    name: string,
    make: (port: MessagePort) => (input: Float32Array | undefined, output: Float32Array) => void
  ) =>
    registerProcessor(
      name,
      class extends AudioWorkletProcessor {
        declare render: ReturnType<typeof make>
        constructor() {
          super()
          this.render = make(this.port)
        }
        process(inputs: Array<Array<Float32Array>>, outputs: Array<Array<Float32Array>>) {
          this.render(inputs[0]?.[0], outputs[0]?.[0] ?? new Float32Array(128))
          return true
        }
      }
    )

  register("duplex-capture", (port) => {
    const frame = new Int16Array(wireRate / 50)
    let filled = 0
    let previous = 0
    /** Where the wire's next sample lies, in input samples after `previous`. */
    let at = 1
    return (input) => {
      for (const sample of input ?? []) {
        for (; at <= 1; at += sampleRate / wireRate) {
          frame[filled++] = Math.max(-32_768, Math.min(32_767, (previous + (sample - previous) * at) * 32_768))
          if (filled < frame.length) continue
          port.postMessage(frame)
          filled = 0
        }
        at -= 1
        previous = sample
      }
    }
  })

  register("duplex-player", (port) => {
    const player = newPlayer(sampleRate, (frame) => port.postMessage(frame))
    port.onmessage = ({ data }: MessageEvent<ToPlayer>) => player.tell(data)
    return (_, output) => player.render(output)
  })
}
