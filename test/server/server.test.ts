import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Stream } from "effect"
import { Agent, EventStore } from "effect-duplex"
import { Browser, Server } from "effect-duplex/server"
import { MemoryStore } from "effect-duplex/stores"
import { Simulator } from "effect-duplex/testkit"
import { HttpServerResponse } from "effect/http"
import { dial, eventually, http } from "../support/server.ts"

const start = Effect.fnUntraced(function* (agent, options = {}) {
  const defaults = { port: 0, provider: Simulator.layerProvider(), store: MemoryStore.layer, drainTimeout: 0 }
  const services = yield* Layer.build(Server.layer(agent, { ...defaults, ...options }))
  const log = (id) => Stream.runCollect(Context.get(services, EventStore).read(id))
  return { log, url: Context.get(services, Server.Server).url }
})

it.live.each([
  [{ prot: 3000 }, /prot/],
  [{ host: "0.0.0.0" }, /DUPLEX_TOKEN/],
  [{ channels: [Browser.channel(), Browser.channel()] }, /path of its own/],
  [{ channels: [Browser.channel({ origins: ["https://example.com/app"] })] }, /no path/],
  [{ channels: [Browser.channel] }, /channel/],
  [{ channels: Browser.channel() }, /channels/],
  [{ channels: [Browser.channel({ authorise: () => false })] }, /authorise/],
  [{ console: { authorise: () => false } }, /authorise/],
  [{ console: { authorize: true } }, /authorize/],
  [{ channels: [Browser.channel({ authorize: true })] }, /authorize must be a function/],
  [{ channels: [Browser.channel({ limits: { idleTimout: 1 } })] }, /idleTimout/],
  [{ harness: { maxSesions: 1 } }, /maxSesions/],
  [{ app() {} }, /app\.listen/],
  [{ provider: Simulator.layerProvider }, /provider.*Layer|Layer.*provider/],
  [{ provider: undefined }, /needs a provider/],
  [{ store: undefined }, /needs a store/],
  [{ port: 70_000 }, /port/],
  [{ drainTimeout: "soon" }, /drainTimeout/]
])("a server with a wrong option does not start, and names it: %#", ([options, message]) =>
  Effect.map(Effect.flip(start({}, options)), (error) =>
    expect(error).toMatchObject({ _tag: "ServerError", message: expect.stringMatching(message) })
  )
)

it.live("nor does one whose agent is wrong, or whose agent's layer fails", () =>
  Effect.gen(function* () {
    expect((yield* Effect.flip(start({ tool: [] }))).message).toMatch(/no option called tool\b/)
    const layer = Layer.effectDiscard(Effect.fail(new Error("No database")))
    expect((yield* Effect.flip(start({ layer }))).message).toMatch(/layer.*No database/)
  })
)

it.live("an async authorize gives forCall the user, and the after-call hook runs", () =>
  Effect.gen(function* () {
    const ended = []
    const agent = Agent.make({
      forCall: ({ parameters, user, via }) => ({ metadata: { parameters, user, via } }),
      afterCall: { name: "crm", run: async ({ sessionId }) => void ended.push(sessionId) }
    })
    const authorize = async ({ cookies }) => cookies.session.startsWith("sam") && { name: "Sam" }
    const { log, url } = yield* start(agent, { channels: [Browser.channel({ authorize })] })
    expect(yield* Effect.flip(dial(`${url}voice`))).toBe(401)
    const client = yield* dial(`${url}voice?shop=north&token=secret`, { headers: { cookie: "session=sam" } })
    client.send({ type: "start" })
    const { sessionId } = yield* client.until("started")
    expect((yield* log(sessionId))[0].metadata).toEqual({
      via: "browser",
      user: { name: "Sam" },
      parameters: { shop: "north" }
    })
    client.send({ type: "stop" })
    yield* eventually(() => ended.includes(sessionId))
  })
)

it.live("a channel of a user's own answers with the agent, behind the server's token", () =>
  Effect.gen(function* () {
    const sms = {
      path: "/sms",
      open: ({ agent }) =>
        Effect.map(Effect.context(), (services) => ({
          handle: () =>
            Agent.answer(agent, { via: "sms", parameters: {} }).pipe(
              Effect.map(({ id }) => HttpServerResponse.text(id)),
              Effect.scoped,
              Effect.provideContext(services)
            )
        }))
    }
    const agent = { forCall: ({ via }) => ({ instructions: `By ${via}` }) }
    const { log, url } = yield* start(agent, { channels: [sms], token: "a-long-secret", console: false })
    expect((yield* http(`${url}sms`, { method: "POST" })).status).toBe(401)
    const { text } = yield* http(`${url}sms?token=a-long-secret`, { method: "POST" })
    expect((yield* log(text))[0].instructions).toBe("By sms")
    expect((yield* http(`${url}?token=a-long-secret`)).status).toBe(404)
  })
)
