import { Context, Effect, Layer, Stream } from "effect"
import { EventStore, Harness, Session, Task, Tool, VoiceProvider } from "effect-duplex"
import { Bridge } from "effect-duplex/bridge"
import { StoreError } from "effect-duplex/protocol"
import { MemoryStore } from "effect-duplex/stores"
import { tone } from "effect-duplex/testkit"
import { diskFull } from "../support/harness.ts"
import { foldedState, viewOf } from "./checks.ts"
import { makeHost } from "./host.ts"
import { makeVendor, wires } from "./vendors.ts"

export const toolTimeoutMs = 9000

/** Long enough for every step of the promise, on two providers. */
const aftermathMs = 400_000

const [speech, quiet] = [tone(100), new Uint8Array(4800)]

/** Each result names its call, so that it can be found in what a model was told. */
const toolsOf = (runs, host) => {
  const tool = (name, work, settings?) =>
    Tool.make(name, {
      description: name,
      timeout: toolTimeoutMs,
      handler: () => Tool.Call.use(({ callId }) => (runs.push({ name, callId }), work(`<${callId}>`))),
      ...settings
    })
  const after = (ms, result) => Effect.as(Effect.sleep(ms), result)
  return [
    tool("quick", Effect.succeed),
    tool("slow", (result) => Effect.andThen(Tool.progress("going"), after(4000, result))),
    tool("joins", (result) => after(2000, result), { onRepeat: "join" }),
    tool("again", (result) => after(4000, result), { repeatable: true }),
    tool("fails", () => Effect.delay(Effect.fail("no"), 300)),
    tool("hangs", () => Effect.never),
    tool("task", (result) => Task.start(after(5000, result))),
    tool("againTask", (result) => Task.start(after(5000, result)), { repeatable: true }),
    tool("transfer", (result) => Effect.as(Tool.handOff({ instructions: "You are the office." }), result)),
    ...(host ? [tool("note", (result) => Effect.succeed(Tool.noReply(result)))] : [])
  ]
}

const killed = new StoreError({ reason: { _tag: "Damaged" }, message: "The process was killed" })

/** One server: a harness and a bridge on the shared store, through a disk that can be slow or die. */
const bootNode = Effect.fnUntraced(function* ({ host, onSession, provider, store, tools }) {
  const node = { isDead: false, lagMs: 0, failsRead: false, epoch: 0 }
  const io = (effect) =>
    Effect.suspend(() =>
      Effect.andThen(
        Effect.sleep(node.lagMs),
        Effect.suspend(() => (node.isDead ? Effect.fail(killed) : effect))
      )
    )
  const mortal = (writer) => {
    node.epoch = writer.epoch
    return { ...writer, append: (batch) => io(writer.append(batch)), flush: io(writer.flush) }
  }
  const disk = Layer.succeed(EventStore, {
    ...store,
    create: (id) => Effect.map(store.create(id), mortal),
    takeOver: (...given) => Effect.map(io(store.takeOver(...given)), mortal),
    read: (...given) => (node.failsRead ? ((node.failsRead = false), Stream.fail(diskFull)) : store.read(...given))
  })
  const harness = Harness.layer({ sweepEvery: Infinity, limits: { maxToolRounds: 5 } })
  const services = yield* Layer.build(
    Layer.fresh(Layer.merge(Layer.provide(harness, disk), Layer.succeed(VoiceProvider, provider)))
  )
  const noted = (session) => Effect.suspend(() => (onSession(session, node), host?.attach(session) ?? Effect.void))
  const server = yield* Bridge.make({
    start: () => Effect.tap(Session.start({ id: "a", tools }), noted),
    resume: (id) => Effect.tap(Session.resume(id, { tools }), noted),
    onStarted: (session) => session.requestTurn(),
    onError: () => Effect.void
  }).pipe(Effect.provideContext(services))
  return Object.assign(node, { server, harness: Context.get(services, Harness) })
})

/** A client that dials `node()` until it is let in, whenever it has no socket. */
const makeCaller = Effect.fnUntraced(function* (node) {
  const scope = yield* Effect.scope
  let [listener, resume] = [undefined, undefined]
  const caller = {
    isLive: false,
    send: (frame) => caller.isLive && listener.onMessage(frame instanceof Uint8Array ? frame : JSON.stringify(frame)),
    drop: () => {
      const was = listener
      ;[listener, caller.isLive] = [undefined, false]
      was?.onClose()
    }
  }
  const dial = Effect.suspend(() => {
    let own
    const onFrame = (frame) => {
      if (listener !== own || frame.type !== "started") return
      resume = { type: "resume", sessionId: frame.sessionId, resumeToken: frame.resumeToken ?? resume.resumeToken }
      caller.isLive = true
    }
    const socket = {
      listen(given) {
        listener = own = given
        given.onMessage(JSON.stringify(resume ?? { type: "start", resumable: true }))
      },
      send: (data) => void (typeof data === "string" && onFrame(JSON.parse(data))),
      close: () => void (listener === own && caller.drop()),
      unsentBytes: () => 0
    }
    return Effect.forkIn(node().server.serve(socket), scope, { startImmediately: true })
  })
  yield* dial
  const redial = Effect.suspend(() => (listener === undefined && resume !== undefined ? dial : Effect.void))
  yield* Effect.forkScoped(Effect.forever(Effect.delay(redial, 700)))
  return caller
})

/** One whole call, with things going wrong at random moments. In one of four, the host speaks too.
 * It gives the log, and what was seen from outside. */
export const randomCall = Effect.fnUntraced(function* (seed, roll, time) {
  const seen = { runs: [], connections: [], views: [], epochs: new Map(), steps: [] }
  const host = seed % 4 === 3 ? makeHost(roll) : undefined
  const tools = toolsOf(seen.runs, host)
  const about = { roll, time, connections: seen.connections, toolNames: tools.map(({ name }) => name) }
  const vendors = [yield* makeVendor(wires[seed % wires.length], about)]
  // A simulator makes its ids from the time at which it starts.
  if (roll.chance(0.4)) vendors.push(yield* Effect.delay(makeVendor(roll.pick(wires), about), 1))
  const provider = { ...vendors[0].provider, fallbacks: vendors.slice(1).map((vendor) => vendor.provider) }
  const store = Context.get(yield* Layer.build(Layer.fresh(MemoryStore.layer)), EventStore)
  let [session, home] = [undefined, undefined]
  const onSession = (started, node) => {
    // Of two resumes that race, the one that was fenced off may be the last to return.
    if (node.epoch > (seen.epochs.get(session) ?? 0)) [session, home] = [started, node]
    seen.epochs.set(started, node.epoch)
  }
  const boot = bootNode({ host, provider, store, tools, onSession })
  let node = yield* boot
  if (roll.chance(0.15)) yield* vendors[0].faults.refusal
  const caller = yield* makeCaller(() => node)
  yield* Effect.sleep(roll.between(1500, 7000))

  const onCall = (act) => Effect.forkScoped(Effect.ignore(Effect.suspend(() => (session ? act(session) : Effect.void))))
  const send = (frame, count) =>
    Effect.replicateEffect(
      Effect.delay(
        Effect.sync(() => caller.send(frame)),
        100
      ),
      count,
      { discard: true }
    )
  const look = Effect.suspend(() =>
    Effect.map(
      session?.stats ?? Effect.void,
      (stats) => stats && seen.views.push({ session, sequence: stats.recorded, view: viewOf(foldedState(session)) })
    )
  )
  const moveOn = Effect.map(boot, (next) => (node = next))
  const steps = {
    type: Effect.sync(() => caller.send({ type: "text", text: "A table, please." })),
    talk: Effect.suspend(() => Effect.andThen(send(speech, roll.between(8, 20)), send(quiet, 12))),
    talkAndMute: Effect.suspend(() => send(speech, roll.between(8, 20))),
    request: onCall((live) => live.requestTurn({ guidance: "Read the terms." })),
    handOff: onCall((live) => live.handOff({ instructions: "You are the manager." })),
    cancelTask: onCall((live) => Effect.flatMap(live.tasks, ([task]) => live.cancelTask(task?.taskId ?? ""))),
    vendorFault: Effect.suspend(() => {
      const vendor = vendors.find((each) => each.provider.id === session?.provider) ?? vendors[0]
      const [name, fault] = roll.pick(Object.entries(vendor.faults))
      seen.steps.push(name)
      return fault
    }),
    slowStore: Effect.sync(() => (node.lagMs = roll.pick([0, 5, 300]))),
    failedRead: Effect.sync(() => (node.failsRead = true)),
    clientDrop: Effect.sync(caller.drop),
    otherNode: Effect.andThen(moveOn, Effect.sync(caller.drop)),
    drain: Effect.suspend(() => Effect.andThen(Effect.forkScoped(node.harness.drain(0)), moveOn)),
    kill: Effect.suspend(() => {
      ;(home ?? node).isDead = true
      return Effect.andThen(moveOn, Effect.sync(caller.drop))
    })
  }
  const weights = { type: 6, talk: 6, talkAndMute: 2, request: 2, handOff: 1, cancelTask: 1, vendorFault: 7 }
  Object.assign(weights, { slowStore: 1, failedRead: 1, clientDrop: 1, otherNode: 1, drain: 2, kill: 2 })
  for (const [name, act] of Object.entries(host?.steps ?? {})) [steps[name], weights[name]] = [onCall(act), 2]
  for (let count = roll.between(3, 12); count > 0; count--) {
    const name = roll.weighted(weights)
    seen.steps.push(`${name} at ${Math.round(time.now())}`)
    yield* Effect.all([look, steps[name], Effect.sleep(roll.pick([0, 1, 30, 250, 900, 2500, 6000]))])
  }

  // The call runs on until it has long been quiet, or is over.
  const isQuiet = Effect.suspend(() =>
    Effect.map(session?.stats ?? Effect.void, (stats) => stats?.idleMs > 13_000 && !session.control.state.isAnswerOwed)
  )
  yield* Effect.sleep(13_000)
  const hasEnded = Effect.map(Stream.runCollect(store.list), ([summary]) => summary?.endReason !== undefined)
  for (let ms = 0; ms < aftermathMs && !(yield* caller.isLive ? isQuiet : hasEnded); ms += 1000) {
    yield* Effect.sleep(1000)
  }
  yield* look
  const latest = seen.connections.findLast(({ isOpen }) => isOpen)
  yield* Effect.ignore(session?.close("over") ?? Effect.void)
  return { ...seen, host, latest, log: yield* Stream.runCollect(store.read("a", { pcm: false })) }
})
