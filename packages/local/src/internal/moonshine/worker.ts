/**
 * The thread that runs Moonshine. It takes 16 kHz mono PCM, and answers with text.
 */
import { Tensor } from "onnxruntime-web"
import { floatsOf, loadModel, outputOf, readModelFile } from "../onnx.ts"
import { isAbandoned, serve } from "../serve.ts"
import { withoutSilence } from "./silence.ts"
import { textOf, withoutLoop } from "./tokens.ts"

const sampleRate = 16_000
const startToken = 1
const endToken = 2
/** More than fast speech needs. A decoder that reaches this limit is inventing words, usually in a loop. */
const tokenLimit = (seconds: number) => Math.ceil(4 + 8 * seconds)

const encoder = await loadModel("moonshine/encoder_model.onnx")
const decoder = await loadModel("moonshine/decoder_model_merged.onnx")
const vocabulary = JSON.parse(String(await readModelFile("moonshine/vocabulary.json"))) as ReadonlyArray<string>
const cacheNames = decoder.inputNames.filter((name) => name.startsWith("past_key_values."))

const indexOfLargest = (values: Float32Array): number => {
  let largest = 0
  for (let index = 1; index < values.length; index++) {
    if ((values[index] ?? 0) > (values[largest] ?? 0)) largest = index
  }
  return largest
}

/** Encodes the audio, and returns a function that gives the likeliest next token each time it is called. */
const startDecoding = async (samples: Float32Array) => {
  const encoded = await encoder.run({ input_values: new Tensor(samples, [1, samples.length]) })
  const caches: Record<string, Tensor> = {}
  for (const name of cacheNames) caches[name] = new Tensor(new Float32Array(0), [0, 8, 1, 36])
  let token = startToken
  let cached = false
  return async () => {
    const outputs = await decoder.run({
      ...caches,
      input_ids: new Tensor("int64", [BigInt(token)], [1, 1]),
      encoder_hidden_states: outputOf(encoded, "last_hidden_state"),
      use_cache_branch: new Tensor("bool", [cached], [1])
    })
    for (const name of cacheNames) {
      // Only the first step computes the caches of the attention over the audio.
      if (cached && name.includes(".encoder.")) continue
      caches[name] = outputOf(outputs, name.replace("past_key_values", "present"))
    }
    cached = true
    token = indexOfLargest(outputOf(outputs, "logits").data)
    return token
  }
}

const transcribe = async (pcm: Uint8Array): Promise<string> => {
  const samples = withoutSilence(floatsOf(pcm))
  if (samples.length === 0) return ""
  const nextToken = await startDecoding(samples)
  const tokens: Array<number> = []
  while (tokens.length < tokenLimit(samples.length / sampleRate) && !isAbandoned()) {
    const token = await nextToken()
    // Text that ends by itself keeps its repetitions, which may be the digits of a card number.
    if (token === endToken) return textOf(tokens, vocabulary)
    tokens.push(token)
  }
  return textOf(withoutLoop(tokens), vocabulary)
}

// WebAssembly is compiled as it runs, and the first caller should not wait for that.
const warmUp = await startDecoding(new Float32Array(sampleRate))
for (let step = 0; step < 8; step++) await warmUp()
await serve(transcribe)
