import { Context, Effect, Layer, Stream } from "effect"
import { RealtimeSocket, VoiceProvider } from "effect-duplex"
import { SocketError } from "effect-duplex/protocol"
import { Simulator } from "effect-duplex/testkit"
import { fakeEngines } from "../support/cascade.ts"
import { wires as socketWires } from "../support/wires.ts"

export const wires = [...socketWires, "cascade"]

/** What a model might do in a call. Once it has done all that, it only talks. */
const turnsOf = (roll, toolNames) => {
  const say = () => ({ say: `Line ${roll.between(1, 1e6)}.`, durationMs: roll.between(300, 2500) })
  const call = () => ({ call: roll.pick(toolNames) })
  const kinds = {
    say: () => [[say()]],
    call: () => [[call()]],
    sayAndCall: () => [[say(), call()]],
    twoCalls: () => [[call(), call()]],
    stall: () => [[{ waitMs: 40_000 }, say()]],
    stallInSpeech: () => [[say(), { waitMs: 40_000 }, say()]],
    fail: () => [[{ fault: "failed_response" }]],
    loop: () => Array.from({ length: 12 }, () => [{ call: "quick" }])
  }
  const weights = { say: 14, call: 6, sayAndCall: 6, twoCalls: 3, stall: 1, stallInSpeech: 1, fail: 2, loop: 1 }
  return [[say()], ...Array.from({ length: roll.between(0, 6) }, () => kinds[roll.weighted(weights)]()).flat()]
}

const isSound = (frame) => /"response.output_audio.delta"|"session.output_audio.delta"|"inlineData"/.test(frame)
const isAnswer = (frame) =>
  /"type":"(response\.|session\.(output_|delegation))|"modelTurn"|"outputTranscription"|"toolCall"|Complete":true/.test(
    frame
  )

/** The simulator behind a network that is slow, refuses handshakes, and loses all answers or only their sound. */
const onSockets = Effect.fnUntraced(function* (wire, turns, roll, time, trouble) {
  const scenario = { turns: turns.map((steps) => ({ steps })), latencyMs: roll.pick([0, 200, 700]) }
  const services = yield* Layer.build(
    Layer.fresh(Layer.provideMerge(Simulator.layerSocket, Simulator.layer({ wire, scenario })))
  )
  const latencyMs = roll.pick([0, 15, 90])
  const late = (act) => (latencyMs === 0 ? act : (...given) => void time.after(latencyMs, () => act(...given)))
  const connect = Effect.fnUntraced(function* (request, listener) {
    yield* Effect.sleep(2 * latencyMs)
    const status = trouble.refusals.shift()
    if (status !== undefined) return yield* new SocketError({ reason: { _tag: "Rejected" }, message: "no", status })
    const line = trouble.open()
    let [isOpen, isTurnLost] = [true, false]
    const whileOpen = (act) => late((...given) => isOpen && act(...given))
    yield* Effect.addFinalizer(() => Effect.sync(() => (isOpen = false)))
    const socket = yield* Context.get(services, RealtimeSocket).connect(request, {
      onPong: whileOpen(listener.onPong.bind(listener)),
      onClose: whileOpen(listener.onClose.bind(listener)),
      onMessage: whileOpen((frame) => {
        const isLost = (line.is("mute") || isTurnLost) && isAnswer(frame)
        // The end of a turn alone would say that the model chose silence.
        if (isLost && wire === "gemini-live") isTurnLost = !frame.includes("turnComplete")
        if (!isLost && !(line.is("soundless") && isSound(frame))) listener.onMessage(frame)
      })
    })
    return { ...socket, send: whileOpen(socket.send), close: whileOpen(socket.close) }
  })
  const adapter = Layer.provide(
    Simulator.layerAdapter({ wire, url: "ws://simulator.invalid" }),
    Layer.succeed(RealtimeSocket, { connect })
  )
  return {
    provider: Context.get(yield* Layer.build(Layer.fresh(adapter)), VoiceProvider),
    inject: Context.get(services, Simulator).inject
  }
})

const onEngines = Effect.fnUntraced(function* (turns, trouble) {
  const line = trouble.open()
  let failures = 0
  const stepOf = (step) => step.say ?? step.waitMs ?? (step.call ? step : Stream.die("the model failed"))
  const engines = fakeEngines({
    hears: () => "A table for two, please",
    answers(index) {
      if (failures > 0 && failures--) return [Stream.die("the model failed")]
      return line.is("mute") ? [60_000] : [100, ...(turns[index] ?? [{ say: "Fine." }]).map(stepOf)]
    },
    speak: (_, clip) => Stream.make(line.is("soundless") ? { ...clip, data: new Uint8Array(6400) } : clip)
  })
  return {
    provider: Context.get(yield* Layer.build(Layer.fresh(engines.provider())), VoiceProvider),
    inject: () => Effect.sync(() => failures++)
  }
})

/** A vendor on `wire`, and what makes it misbehave. `connections` has what each of its connections was told. */
export const makeVendor = Effect.fnUntraced(function* (wire, { connections, roll, time, toolNames }) {
  let spell = { kind: "", untilMs: 0, line: undefined }
  let latest
  const trouble = {
    refusals: [],
    open() {
      const line = { is: (kind) => spell.kind === kind && time.now() < spell.untilMs && (spell.line ?? line) === line }
      return (latest = line)
    }
  }
  const turns = turnsOf(roll, toolNames)
  const { inject, provider } = yield* wire === "cascade"
    ? onEngines(turns, trouble)
    : onSockets(wire, turns, roll, time, trouble)

  const connect = Effect.fnUntraced(function* (options, listener) {
    const told = { number: options.connection, texts: options.history.map(({ text }) => text), isOpen: true }
    connections.push(told)
    yield* Effect.addFinalizer(() => Effect.sync(() => (told.isOpen = false)))
    const connection = yield* provider.connect(options, listener)
    return {
      sendAudio: (pcm, base64) => connection.sendAudio(pcm, base64),
      close: (reason) => connection.close(reason),
      send: (command) => Effect.map(connection.send(command), () => void told.texts.push(JSON.stringify(command)))
    }
  })

  /** For a few seconds, or for good, and on the present connection or on all. */
  const cast = (kind) =>
    Effect.sync(() => {
      const untilMs = time.now() + roll.pick([2000, 8000, 25_000, Infinity])
      spell = { kind, untilMs, line: roll.chance(0.6) ? latest : undefined }
    })
  return {
    provider: { ...provider, id: wire, connect },
    faults: {
      drop: inject("drop"),
      close: inject("close"),
      stall: inject("stall"),
      junk: inject("junk"),
      failedResponse: inject("failed_response"),
      mute: cast("mute"),
      soundless: cast("soundless"),
      refusal: Effect.sync(() =>
        trouble.refusals.push(...Array(roll.between(1, 3)).fill(roll.pick([429, 503, 503, 401])))
      )
    }
  }
})
