/**
 * The worker's side of `EngineThread.ts`. Workers are plain JavaScript, so that none loads a copy of Effect.
 */
import { on } from "node:events"
import { parentPort, workerData } from "node:worker_threads"

/** Whether nobody waits for the current request any more, so that long work may stop early. */
export const isAbandoned = (): boolean => Atomics.load(workerData as Int32Array, 0) === 1

/**
 * Reports that the engine has loaded, and then answers each request. An exception ends the thread, since WebAssembly
 * that has failed cannot be trusted with another request.
 */
export const serve = async <Request, Reply>(answer: (request: Request) => Reply | Promise<Reply>): Promise<void> => {
  if (parentPort === null) throw new Error("This file must run in a worker thread.")
  parentPort.postMessage("ready")
  for await (const [request] of on(parentPort, "message")) parentPort.postMessage(await answer(request as Request))
}
