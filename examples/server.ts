// The whole server as a layer, for a program that is written in Effect. Run it with: npx tsx examples/server.ts
import { NodeRuntime } from "@effect/platform-node"
import { Console, Effect } from "effect"
import { Agent } from "effect-duplex"
import { Browser, Server } from "effect-duplex/server"
import { JsonlStore } from "effect-duplex/stores"
import { Simulator } from "effect-duplex/testkit"

const users = new Map([["a-session-cookie", "Sam"]])

const agent = Agent.make({
  forCall: ({ user }) => ({ instructions: `You are talking to ${String(user)}.` }),
  onStarted: (session) => session.requestTurn({ guidance: "Greet the caller by name." })
})

const Serving = Server.layer(agent, {
  port: Number(process.env.PORT ?? 3000),
  provider: Simulator.layerProvider(),
  store: JsonlStore.layer({ directory: "calls" }),
  channels: [
    Browser.channel({ authorize: (request) => Effect.fromNullishOr(users.get(request.cookies.session ?? "")) })
  ]
})

Server.Server.use(({ url }) => Effect.andThen(Console.log(url), Effect.never)).pipe(
  Effect.provide(Serving),
  NodeRuntime.runMain
)
