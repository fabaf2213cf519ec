/**
 * Watches the engines' worker threads from outside, through the event that Node emits for each new one.
 */
import { Effect } from "effect"

/** The threads that start during the scope, in order. */
export const watchThreads = Effect.gen(function* () {
  const threads = []
  const add = (thread) => threads.push(thread)
  yield* Effect.acquireRelease(
    Effect.sync(() => process.on("worker", add)),
    () => Effect.sync(() => process.off("worker", add))
  )
  return threads
})

export const isRunning = (thread) => thread.threadId !== -1

/** Starts to listen at once. The effect waits until one of the threads has been sent a request. */
export const nextRequest = (threads) => {
  const sent = new Promise((resolve) => {
    for (const thread of threads) {
      thread.postMessage = (request) => {
        for (const other of threads) delete other.postMessage
        thread.postMessage(request)
        resolve(request)
      }
    }
  })
  return Effect.promise(() => sent)
}

/** Starts to listen at once. The effect gives the next reply from any of the threads. */
export const nextReply = (threads) => {
  const replied = new Promise((resolve) => threads.forEach((thread) => thread.once("message", resolve)))
  return Effect.promise(() => replied)
}

/** Keeps the thread's requests from it, as if it were busy, until `release`. `requests` lists them all. */
export const hold = (thread) => {
  const post = thread.postMessage.bind(thread)
  const requests = []
  let held = true
  thread.postMessage = (request) => {
    requests.push(request)
    if (!held) post(request)
  }
  const release = () => {
    held = false
    for (const request of requests) post(request)
  }
  return { requests, release }
}
