/**
 * The worker's side of `EngineThread.ts`. Workers are plain JavaScript, so that none loads a copy of Effect.
 */
import { on } from "node:events"
import { parentPort, workerData } from "node:worker_threads"

if (parentPort === null) throw new Error("This file must run in a worker thread.")
const port = parentPort
// Listening before the engine loads keeps the event loop alive. When it runs empty, Node blocks the thread until V8
// has finished optimising WebAssembly in the background, which would hold up the first request for seconds.
const requests = on(port, "message")

/** Whether nobody waits for the current request any more, so that long work may stop early. */
export const isAbandoned = (): boolean => Atomics.load(workerData as Int32Array, 0) === 1

/**
 * Reports that the engine has loaded, and then answers each request. An exception ends the thread, since WebAssembly
 * that has failed cannot be trusted with another request.
 */
export const serve = async <Request, Reply>(answer: (request: Request) => Reply | Promise<Reply>): Promise<void> => {
  port.postMessage("ready")
  for await (const [request] of requests) port.postMessage(await answer(request as Request))
}
