import { Effect } from "effect"
import { Session } from "effect-duplex"
import { Bridge } from "effect-duplex/bridge"
import { pass, rig, settle } from "./harness.ts"

/** Moves the clock a little at a time, so that timers which are set on the way fire too. */
export const passInSteps = (ms) => Effect.replicateEffect(pass(100), ms / 100, { discard: true })

/** Waits in real time, and at most `ms`, for what takes the platform's cryptography. */
export const untilReally = (isDone, ms) =>
  Effect.promise(async () => {
    for (const end = performance.now() + ms; !isDone() && performance.now() < end;) await new Promise(setImmediate)
  }).pipe(Effect.andThen(pass(0)), Effect.andThen(pass(0)))

/** An audio frame from the server, taken apart as the documentation says. */
export const parseAudio = (bytes) => {
  const frame = Buffer.from(bytes)
  const length = frame.readUInt32LE(0)
  return { type: "audio", ...JSON.parse(frame.subarray(4, 4 + length)), pcm: frame.subarray(4 + length) }
}

/** A client in memory, served by `server`. */
export const connect = Effect.fnUntraced(function* (server, identity, traits?) {
  let listener
  const client = {
    frames: [],
    unsent: 0,
    closedWith: undefined,
    of: (type) => client.frames.filter((frame) => (frame.type ?? frame.event) === type),
    events: () => client.of("event").map((frame) => frame.event),
    send: (...frames) =>
      Effect.andThen(
        Effect.sync(() => {
          for (const frame of frames) {
            listener.onMessage(typeof frame === "string" || frame instanceof Uint8Array ? frame : JSON.stringify(frame))
          }
        }),
        settle
      ),
    drop: Effect.andThen(
      Effect.sync(() => listener.onClose()),
      settle
    ),
    until: (type) =>
      Effect.map(
        untilReally(() => client.of(type).length > 0, Infinity),
        () => client.of(type)[0]
      )
  }
  const socket = {
    ...traits,
    listen: (given) => (listener = given),
    send: (data) => client.frames.push(typeof data === "string" ? JSON.parse(data) : parseAudio(data)),
    close: (code, reason) => (client.closedWith = [code, reason]),
    unsentBytes: () => client.unsent
  }
  client.served = yield* Effect.forkScoped(server.serve(socket, identity), { startImmediately: true })
  return client
})

/** A bridge on a rig. `errors` has what its error hook saw. */
export const bridged = Effect.fnUntraced(function* (options = {}, rigOptions, kind = Bridge) {
  const made = yield* rig(rigOptions)
  const [sessions, errors] = [[], []]
  const server = yield* kind
    .make({
      start: (request) =>
        Effect.tap(Session.start({ instructions: request.instructions, ...options.session }), (session) =>
          Effect.sync(() => sessions.push(session))
        ),
      onError: (error) => Effect.sync(() => errors.push(error)),
      ...options
    })
    .pipe(Effect.provideContext(made.services))
  const open = Effect.fnUntraced(function* (start = { type: "start", provider: "fake" }) {
    const client = yield* connect(server)
    yield* Effect.andThen(client.send(start), settle)
    return client
  })
  return { ...made, server, sessions, errors, open }
})
