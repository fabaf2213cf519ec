/**
 * The thread that runs Silero.
 */
import { Tensor } from "onnxruntime-web"
import { floatsOf, loadModel, outputOf } from "../onnx.ts"
import { serve } from "../serve.ts"
import { frameBytes, initialState, type Reply, type Request } from "./messages.ts"

const model = await loadModel("silero/model.onnx")
const sampleRate = new Tensor("int64", [16_000n], [])

const detect = async ({ frames, state }: Request): Promise<Reply> => {
  let { recurrent, context } = state
  const probabilities: Array<number> = []
  for (const frame of frames) {
    const input = new Float32Array(context.length + frameBytes / 2)
    input.set(context)
    input.set(floatsOf(frame), context.length)
    const outputs = await model.run({
      input: new Tensor(input, [1, input.length]),
      state: new Tensor(recurrent, [2, 1, 128]),
      sr: sampleRate
    })
    probabilities.push(outputOf(outputs, "output").data[0] ?? 0)
    recurrent = outputOf(outputs, "stateN").data
    context = input.slice(-context.length)
  }
  return { probabilities, state: { recurrent, context } }
}

// WebAssembly is compiled as it runs, and the first caller should not wait for that.
await detect({ frames: Array.from({ length: 32 }, () => new Uint8Array(frameBytes)), state: initialState() })
await serve(detect)
