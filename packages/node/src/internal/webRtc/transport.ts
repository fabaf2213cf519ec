/**
 * WebRTC for the bridge. An offer becomes a `ClientSocket`, so all that follows is the socket's code.
 */
import { Data, Deferred, Effect, Exit, Option, Schedule } from "effect"
import type { ClientSocket } from "effect-duplex/bridge"
import { excerpt, oneLine } from "#common/text"
import { invalid } from "#protocol/checks"
import { libraryName } from "./library.ts"
import { MediaHost } from "./MediaHost.ts"
import type { Settings } from "./messages.ts"
import { callsPerProcess, resolveOptions, type WebRtcOptions } from "./options.ts"
import { faultOf, hasAddress, tidyAnswer, tidyOffer, withPublicAddress } from "./sdp.ts"

export class OfferRefused extends Data.TaggedError("OfferRefused")<{
  readonly status: number
  readonly message: string
}> {}

const unavailable = (message: string) => new OfferRefused({ status: 503, message })

/** After this many calls a process gets no more, and ends with its last. That bounds what the native library may leak. */
const callsInLifetime = 1000

const answerWithin = "5 seconds"

/** For the peers to take their last frames when the server shuts down. */
const parting = "2500 millis"

/** Starts media processes as calls need them, and keeps one ready. */
const makePool = Effect.gen(function* () {
  const hosts = new Set<MediaHost>()
  let isClosing = false
  const hasRoom = (host: MediaHost) => host.size < callsPerProcess && host.served < callsInLifetime
  const tidy = () => {
    for (const host of hosts) if (Deferred.isDoneUnsafe(host.exited)) hosts.delete(host)
    const next = isClosing ? undefined : [...hosts].find(hasRoom)
    for (const host of hosts) {
      if (host.size > 0 || host === next) continue
      hosts.delete(host)
      host.kill()
    }
  }
  yield* Effect.addFinalizer(() => {
    const all = [...hosts]
    isClosing = true
    tidy()
    return Effect.forEach(all, (host) => Deferred.await(host.exited)).pipe(
      Effect.timeoutOption(parting),
      Effect.interruptible,
      Effect.ensuring(Effect.sync(() => all.forEach((host) => host.kill())))
    )
  })
  const watch = Effect.sync(() => hosts.forEach((host) => host.killIfStuck()))
  yield* Effect.forkScoped(Effect.schedule(watch, Schedule.spaced("1 second")))
  return {
    size: () => [...hosts].reduce((sum, host) => sum + host.size, 0),
    take() {
      const host = [...hosts].find(hasRoom) ?? new MediaHost(tidy)
      hosts.add(host)
      return host
    }
  }
})

/** A peer of `host`, as a socket. Nothing is lost before `listen`, as the client cannot send until it has the answer. */
const addPeer = (host: MediaHost) => {
  const answer = Deferred.makeUnsafe<string, OfferRefused>()
  let listener: Parameters<ClientSocket["listen"]>[0] | undefined
  let isClosed = false
  let inChannel = 0
  let inPipe = 0
  const send = host.add((message) => {
    if ("frame" in message) listener?.onMessage(message.frame)
    else if ("unsentBytes" in message) inChannel = message.unsentBytes
    else if ("answer" in message) Deferred.doneUnsafe(answer, Exit.succeed(message.answer))
    else if ("refused" in message) {
      const why = `The offer is malformed: ${excerpt(oneLine(message.refused), 300)}`
      Deferred.doneUnsafe(answer, Exit.fail(new OfferRefused({ status: 400, message: why })))
    } else {
      isClosed = true
      Deferred.doneUnsafe(answer, Exit.fail(unavailable("WebRTC failed on the server")))
      listener?.onClose(message.closed)
    }
  })
  const socket: ClientSocket = {
    playsAudio: true,
    listen(given) {
      listener = given
      if (isClosed) given.onClose()
    },
    send(frame) {
      inPipe += frame.length
      send({ frame }, () => (inPipe -= frame.length))
    },
    close: () => send({ close: true }),
    unsentBytes: () => inChannel + inPipe
  }
  return { answer, send, socket }
}

/** Returns a function that answers an offer. It must not be interrupted, and its caller must close the socket. */
export const makeWebRtc = Effect.fnUntraced(function* (
  options: WebRtcOptions,
  wire: Pick<Settings, "inputSampleRate" | "maxFrameBytes">
) {
  const { iceServers, maxCalls, portRange, publicAddress } = yield* resolveOptions(options)
  const settings: Settings = { ...wire, iceServers, portRange }
  const pool = yield* makePool
  const unusable = yield* Deferred.await(pool.take().loaded)
  if (unusable !== undefined) {
    return yield* invalid(
      unusable.includes(`Cannot find module '${libraryName}'`)
        ? `WebRTC cannot run until you install one more package: npm install ${libraryName}`
        : `WebRTC cannot run here, as ${libraryName} did not load: ${excerpt(oneLine(unusable), 300)}`
    )
  }

  return Effect.fnUntraced(function* (offer: string) {
    const fault = faultOf(offer)
    if (fault !== undefined) return yield* new OfferRefused({ status: 400, message: fault })
    if (pool.size() >= maxCalls) return yield* unavailable(`At most ${maxCalls} calls may use WebRTC at once`)
    const host = pool.take()
    const { answer, send, socket } = addPeer(host)
    const negotiate = Effect.gen(function* () {
      if ((yield* Deferred.await(host.loaded)) !== undefined) return undefined
      send({ offer: tidyOffer(offer, iceServers.length > 0), settings })
      return tidyAnswer(yield* Deferred.await(answer))
    })
    const own = Option.getOrUndefined(yield* Effect.timeoutOption(negotiate, answerWithin))
    const sdp = own && publicAddress ? withPublicAddress(own, publicAddress) : own
    if (sdp !== undefined && hasAddress(sdp)) return { sdp, socket }
    send({ close: true })
    if (own === undefined) return yield* unavailable("WebRTC did not answer in time")
    return yield* unavailable(
      hasAddress(own) ? "This machine has no address of publicAddress's IP version" : "No port is free for WebRTC"
    )
  })
})
