/**
 * What the workers that run ONNX models share.
 */
import { readFile } from "node:fs/promises"
import { brotliDecompressSync } from "node:zlib"
import { env, InferenceSession, type Tensor } from "onnxruntime-web"

// The worker is the engine's one thread. The runtime would otherwise start more of its own.
env.wasm.numThreads = 1

/** A file that the build puts in `dist/local/models`. */
export const readModelFile = (path: string): Promise<Buffer> =>
  readFile(new URL(`../../models/${path}`, import.meta.url))

export const loadModel = async (path: string): Promise<InferenceSession> =>
  InferenceSession.create(brotliDecompressSync(await readModelFile(`${path}.br`)))

/** One of a model's outputs, all of which hold 32-bit floats. */
export const outputOf = (outputs: InferenceSession.ReturnType, name: string) => {
  const tensor = outputs[name]
  if (tensor === undefined) throw new Error(`The model has no output named ${name}.`)
  return tensor as Tensor & { readonly data: Float32Array }
}

/** 16-bit PCM, which starts its buffer, as samples from -1 to 1. */
export const floatsOf = (pcm: Uint8Array): Float32Array =>
  new Float32Array(new Int16Array(pcm.buffer, 0, pcm.length >> 1)).map((sample) => sample / 32_768)
