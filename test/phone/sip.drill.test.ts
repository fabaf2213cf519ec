// Real calls: baresip phones, Asterisk, PostgreSQL, and two nodes with the listening provider.
import { execFileSync } from "node:child_process"
import { existsSync, readFileSync } from "node:fs"
import { connect, createServer } from "node:net"
import { join } from "node:path"
import { expect, layer } from "@effect/vitest"
import { Context, Effect, Layer, Scope } from "effect"
import { Pcm } from "effect-duplex/audio"
import { LocalEngines } from "effect-duplex/local"
import { duplex, root, tempDirectory } from "../support/files.ts"
import { postgres } from "../support/postgres.ts"
import { eventually, serve } from "../support/server.ts"
import { asterisk, environment } from "./sip/asterisk.ts"
import { phone } from "./sip/baresip.ts"
import { chat } from "./sip/chat.ts"

const Rig = Context.Service("Rig")
const ports = { caller: 5070, trunk: 5072, kitchen: 5074 }

/** Gives each connection to the first node that takes it, as a load balancer would. */
const balancer = (nodes) =>
  Effect.acquireRelease(
    Effect.sync(() =>
      createServer({ noDelay: true }, (client) => {
        const tryNode = (index) => {
          if (index >= nodes.length) return client.destroy()
          const node = connect({ port: new URL(nodes[index].url).port, host: "127.0.0.1", noDelay: true })
          node.once("error", () => tryNode(index + 1))
          node.once("connect", () => {
            node.removeAllListeners("error").on("error", () => {})
            client.on("close", () => node.destroy()).pipe(node)
            node.on("close", () => client.destroy()).pipe(client)
          })
        }
        client.on("error", () => {})
        tryNode(0)
      }).listen(3000, "127.0.0.1")
    ),
    (server) => Effect.sync(() => server.close())
  )

const rig = Effect.gen(function* () {
  const [store, model, pbx] = [yield* (yield* postgres).database, yield* chat, yield* asterisk(ports.trunk)]
  const env = { ...environment, DEEDS: join(yield* tempDirectory, "deeds") }
  const common = ["--carrier", "asterisk", "--store", store]
  const agent = ["--provider", "cascade", "--url", model.url, "--agent", join(root, "test/phone/sip/agent.mjs")]
  const scope = yield* Effect.scope
  const nodes = []
  const addNode = serve([...common, ...agent, "--drain-ms", "0"], { env }).pipe(
    Effect.map((node) => nodes.push(node)),
    Scope.provide(scope)
  )
  yield* Effect.all([addNode, addNode, balancer(nodes)])
  const ask = (...args) => Effect.map(duplex([...args, "--store", store, "--json"]), ({ stdout }) => JSON.parse(stdout))
  return {
    nodes,
    addNode,
    model,
    pbx,
    store,
    deeds: () => (existsSync(env.DEEDS) ? readFileSync(env.DEEDS, "utf8").trim().split("\n").map(JSON.parse) : []),
    dial: (...args) => duplex(["dial", ...args, ...common, "--no-serve", "--json"], { env }),
    /** The report of the newest call, once it has ended. */
    report: Effect.gen(function* () {
      const { sessionId } = yield* eventually(
        Effect.map(ask("sessions", "--limit", "1"), ([last]) => last.endReason && last)
      )
      return yield* ask("report", sessionId)
    })
  }
})

const show = (what) => Effect.sync(() => console.log(what))

/** A caller who has rung the restaurant, and heard its greeting. */
const ring = Effect.gen(function* () {
  const caller = yield* phone("+15550123", ports.caller)
  yield* caller.dial("+15550100")
  expect(yield* caller.listen(0)).toContain("good evening")
  const ask = Effect.fnUntraced(function* (text) {
    const [start, from] = [yield* caller.prepare(text), caller.receivedBytes()]
    yield* start
    return from
  })
  return { ...caller, ask }
})

const texts = ({ milestones }) => milestones.map(({ text }) => text)

const drill = (it, name, body) =>
  it.effect(
    name,
    () =>
      Effect.gen(function* () {
        const made = yield* Rig
        const before = made.pbx.output().length
        const logs = Effect.suspend(() =>
          show(
            [
              made.pbx.output().slice(before),
              ...made.nodes.map((node) => node.output()),
              `The model was last asked: ${JSON.stringify(made.model.prompts.at(-1))}`
            ].join("\n")
          )
        )
        yield* Effect.gen(() => body(made)).pipe(
          Effect.scoped,
          Effect.timeout("50 seconds"),
          Effect.tapCause(() => logs)
        )
      }),
    60_000
  )

const services = Layer.merge(Layer.effect(Rig, rig), LocalEngines.layer)

layer(services, { excludeTestServices: true, timeout: "3 minutes" })("over SIP", (it) => {
  drill(it, "a spoken booking", function* ({ deeds, report }) {
    const caller = yield* ring
    const from = yield* caller.ask("I would like a table for six people at seven.")
    yield* eventually(() => deeds().length > 0)
    const heard = yield* caller.listen(from)
    yield* Effect.andThen(show(`Booked: ${deeds()[0].booked}\nThe phone heard: ${heard}`), caller.hangUp)
    expect(deeds()).toEqual([
      { booked: expect.stringMatching(/(six|6) people at (seven|7)/), from: "+15550123", to: "+15550100" }
    ])
    expect([heard, (yield* report).end.reason]).toEqual([expect.stringContaining("see you tonight"), "caller_hung_up"])
  })

  drill(it, "a barge-in is cut where the phone stopped receiving", function* ({ report }) {
    const caller = yield* ring
    const interrupt = yield* caller.prepare("Sorry, is there any parking near the restaurant?")
    const from = yield* caller.ask("What are the specials tonight?")
    yield* eventually(() => caller.receivedBytes() > from + 3 * 16_000)
    yield* interrupt
    for (let before = -1; before !== caller.receivedBytes(); yield* Effect.sleep(400)) before = caller.receivedBytes()
    const cutAt = caller.receivedBytes()
    expect(yield* caller.listen(cutAt)).toContain("parking")
    yield* caller.hangUp
    const [receivedMs, [{ heardMs }]] = [(cutAt - from) / 16, (yield* report).interruptions]
    yield* show(`The phone received ${receivedMs} ms of the answer, and the log says ${heardMs} ms`)
    expect([receivedMs < 5000, Math.abs(receivedMs - heardMs) <= 200]).toEqual([true, true])
  })

  drill(it, "collected keys are in no log, and keys are sent", function* ({ deeds, model, nodes, pbx, report, store }) {
    const [caller, card] = [yield* ring, "4929581736452078"]
    expect(yield* caller.listen(yield* caller.ask("I want to pay by card."))).toContain("please enter")
    const from = caller.receivedBytes()
    yield* caller.press(card)
    expect([yield* caller.listen(from), deeds().at(-1)]).toEqual([expect.stringContaining("payment"), { card }])
    yield* Effect.andThen(Effect.sleep("3 seconds"), caller.press("9"))
    yield* caller.until(/received[^]*'4'[^]*'2'[^]*'#'/)
    expect(yield* caller.listen(caller.receivedBytes())).toContain("see you")
    yield* caller.hangUp
    const call = yield* report
    expect(texts(call).filter((text) => /key|pressed/.test(text))).toEqual([
      "Collecting keys, which are not logged",
      "Collected 16 keys: complete",
      "The caller pressed 9",
      "Sending 3 keys",
      "Sending keys: sent"
    ])
    const dump = execFileSync("pg_dump", [store], { maxBuffer: 1 << 30 }).toString()
    const logs = [dump, JSON.stringify(model.prompts), pbx.output(), ...nodes.map((node) => node.output())]
    expect([dump.includes("Please enter"), logs.some((log) => log.includes(card.slice(0, 8)))]).toEqual([true, false])
  })

  drill(it, "a transfer that is answered, after a summary", function* ({ report }) {
    const [caller, manager] = [yield* ring, yield* phone("+15550109", ports.trunk)]
    const from = yield* caller.ask("I would like to talk to the manager about my booking.")
    yield* manager.until(/Call established/)
    const [lastWords, summary] = [caller.received(from), yield* Effect.map(report, () => manager.received())]
    const call = yield* report
    expect([call.end.reason, texts(call).at(-1)]).toEqual(["transferred", "Transfer: answered"])
    const before = manager.receivedBytes()
    yield* Effect.andThen(caller.ask("Hello, is that the manager?"), Effect.sleep("3 seconds"))
    const words = [
      yield* caller.wordsIn(lastWords),
      yield* manager.wordsIn(summary),
      yield* manager.wordsIn(manager.received(before))
    ]
    yield* show(`The caller heard: ${words[0]}\nThe manager heard: ${words[1]} / ${words[2]}`)
    expect(words).toEqual(
      [/through to the manager/, /change a booking/, /is that the manager/].map((each) => expect.stringMatching(each))
    )
    yield* Effect.andThen(manager.hangUp, caller.until(/terminated/))
  })

  drill(it, "a transfer that is not answered, and one that is refused", function* ({ report }) {
    const [caller, kitchen] = [yield* ring, yield* phone("kitchen", ports.kitchen, { answers: false })]
    const afterRinging = Effect.fnUntraced(function* (count) {
      yield* eventually(() => kitchen.output().split("Incoming call").length > count)
      const from = caller.receivedBytes()
      yield* Effect.sleep("1 second")
      expect(Pcm.isAudible(caller.received(from))).toBe(true)
      if (count === 2) yield* kitchen.hangUp
      return yield* caller.listen(yield* Effect.map(Effect.sleep(count === 2 ? 0 : 3000), caller.receivedBytes))
    })
    yield* caller.ask("Could you put me through to the kitchen?")
    expect(yield* afterRinging(1)).toContain("nobody answered")
    yield* caller.ask("Please try the kitchen again.")
    expect(yield* afterRinging(2)).toContain("busy")
    yield* caller.hangUp
    expect(texts(yield* report).filter((text) => text.startsWith("Transfer:"))).toEqual([
      "Transfer: nobody answered",
      "Transfer: the line was busy"
    ])
  })

  drill(it, "an outbound call", function* ({ dial, report }) {
    const guest = yield* phone("+15550109", ports.trunk, { greeting: "Hello?" })
    const { code, stdout } = yield* dial(
      "+15550109",
      "--from",
      "+15550100",
      "--parameter",
      "order=a,b=${c}",
      "--detect-machine"
    )
    expect([code, JSON.parse(stdout).outcome]).toEqual([0, "answered"])
    expect([yield* guest.listen(0), guest.output()]).toEqual(
      [/good evening/, /15550100/].map((each) => expect.stringMatching(each))
    )
    yield* guest.hangUp
    expect((yield* report).metadata.phone).toMatchObject({
      party: "+15550109",
      answeredBy: "human",
      parameters: { order: "a,b=${c}" }
    })
  })

  drill(it, "an outbound call to a machine, and to nobody", function* ({ dial, report }) {
    const greeting =
      "Hello, you have reached the answering machine. We are not at home. Please leave a message after the tone."
    const machine = yield* phone("+15550109", ports.trunk, { greeting })
    const { stdout } = yield* dial("+15550109", "--message", "Your table is ready, please call us back.")
    yield* machine.until(/terminated/)
    expect([JSON.parse(stdout).outcome, yield* machine.listen(0)]).toEqual([
      "machine",
      expect.stringMatching(/table is ready.*call us back/)
    ])
    expect((yield* report).end.reason).toBe("answered_by_machine")

    yield* phone("kitchen", ports.kitchen, { answers: false })
    const unanswered = yield* dial("sip:kitchen@127.0.0.1:5074", "--ring-ms", "5000")
    expect([unanswered.code, JSON.parse(unanswered.stdout).outcome]).toEqual([2, "no_answer"])
    expect((yield* report).end.reason).toBe("dial_no_answer")
  })

  /** Sends the signal to the node that has the call, and gives the time until the phone has the agent's voice again. */
  const outage = Effect.fnUntraced(function* (caller, node, signal) {
    const stoppedAt = performance.now()
    node.child.kill(signal)
    yield* Effect.sleep(200)
    const from = caller.receivedBytes()
    yield* eventually(() => caller.receivedBytes() > from && Pcm.isAudible(caller.received(from)))
    return { ms: Math.round(performance.now() - stoppedAt), heard: yield* caller.listen(from) }
  })

  drill(it, "a call goes on after kill -9 of its node in the middle of a tool", function* ({ deeds, nodes, report }) {
    const caller = yield* ring
    yield* caller.ask("I would like to order a birthday cake.")
    yield* eventually(() => deeds().at(-1)?.ordered)
    const { heard, ms } = yield* outage(caller, nodes[0], "SIGKILL")
    yield* Effect.andThen(show(`The agent was heard ${ms} ms after kill -9: ${heard}`), caller.hangUp)
    const call = yield* report
    expect([ms <= 3000, heard, texts(call)]).toEqual([
      true,
      expect.stringContaining("your order"),
      expect.arrayContaining(["Resumed"])
    ])
    expect(deeds().filter(({ ordered }) => ordered)).toEqual([{ ordered: nodes[0].child.pid }])
  })

  for (const signal of ["SIGKILL", "SIGTERM"]) {
    drill(it, `a call goes on after ${signal} in the middle of an answer`, function* ({ addNode, nodes, report }) {
      yield* addNode
      const caller = yield* ring
      const from = yield* caller.ask("What are the specials tonight?")
      yield* eventually(() => caller.receivedBytes() > from + 16_000)
      const { heard, ms } = yield* outage(
        caller,
        nodes.find(({ child }) => (child.exitCode ?? child.signalCode) === null),
        signal
      )
      yield* Effect.andThen(show(`The agent was heard ${ms} ms after ${signal}: ${heard}`), caller.hangUp)
      expect([ms <= 3000, heard === "", texts(yield* report)]).toEqual([
        true,
        false,
        expect.arrayContaining(["Resumed"])
      ])
    })
  }

  drill(it, "a caller whom no node takes back hears an apology", function* ({ nodes, pbx }) {
    const caller = yield* ring
    for (const { child } of nodes) child.kill("SIGKILL")
    yield* Effect.sleep("18 seconds")
    const from = caller.receivedBytes()
    yield* eventually(() => pbx.output().includes("Playing 'please-try-call-later"))
    expect(yield* caller.listen(from)).toContain("again later")
  })
})
