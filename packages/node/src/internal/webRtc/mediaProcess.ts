/**
 * The program that a media process runs. WebRTC has a process of its own, so that a pause of the server is no gap in the
 * agent's speech, and a crash of the native library ends no session.
 */
import { setInterval, setTimeout } from "node:timers"
import { Effect, Exit, Scope } from "effect"
import { Converter, givenResampler } from "#audio/converter"
import { messageOf } from "#common/text"
import { type Library, loadLibrary } from "./library.ts"
import type { FromPeer, FromProcess, ToProcess } from "./messages.ts"
import { openPeer } from "./peer.ts"

/** One Opus packet. */
const tickMs = 20

/** After a longer hold-up, the rest is played late: a burst would only fill the browser's jitter buffer. */
const maxCatchUpMs = 200

/** For a server that has stopped reading. Past this, a peer that has more to say is dropped. */
const maxUnreadBytes = 64 * 1024 * 1024

// The server handles signals to the process group. This process ends by SIGKILL, as the library aborts on a normal
// exit.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => {})
process.on("disconnect", () => process.kill(process.pid, "SIGKILL"))

const post = (message: FromProcess, onSent = () => {}) => void process.send?.(message, undefined, undefined, onSent)

const serve = async (library: Library) => {
  const resampler = await Effect.runPromise(givenResampler)
  const peers = new Map<number, ReturnType<typeof openPeer>>()
  let batch: Array<readonly [number, FromPeer]> = []
  let batchBytes = 0
  let unreadBytes = 0

  const flush = () => {
    const bytes = batchBytes
    post(batch, () => (unreadBytes -= bytes))
    batch = []
    batchBytes = 0
  }

  const tell = (id: number, message: FromPeer) => {
    const bytes = 64 + ("frame" in message ? message.frame.length : 0)
    if ("frame" in message && unreadBytes > maxUnreadBytes) return peers.get(id)?.destroy()
    unreadBytes += bytes
    batchBytes += bytes
    if (batch.push([id, message]) === 1) setImmediate(flush)
  }

  process.on("message", ([id, message]: ToProcess) => {
    if ("frame" in message) return peers.get(id)?.send(message.frame)
    if ("close" in message) return peers.has(id) ? peers.get(id)?.close() : tell(id, { closed: undefined })
    const scope = Scope.makeUnsafe()
    const converter = Effect.runSync(Scope.provide(Converter.make(resampler, message.settings.inputSampleRate), scope))
    const onMessage = (said: FromPeer) => {
      tell(id, said)
      if ("closed" in said && peers.delete(id)) Effect.runSync(Scope.close(scope, Exit.void))
    }
    peers.set(id, openPeer(library, message, converter, onMessage))
  })

  let playedUntil = performance.now()
  const play = () => {
    const now = performance.now()
    for (playedUntil = Math.max(playedUntil, now - maxCatchUpMs); playedUntil <= now; playedUntil += tickMs) {
      for (const peer of peers.values()) for (let ms = 0; ms < tickMs; ms += 10) peer.play()
    }
    setTimeout(play, Math.ceil(playedUntil - performance.now()))
  }
  play()
  setInterval(() => peers.forEach((peer) => peer.check()), 1000)
  post({ unusable: undefined })
}

try {
  await serve(loadLibrary())
} catch (error) {
  post({ unusable: messageOf(error) })
}
