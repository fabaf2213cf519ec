// An Express app that takes calls too. It needs: npm install express zod. Run it with: npx tsx examples/express/main.ts
import { Browser, Server } from "effect-duplex/server"
import { JsonlStore } from "effect-duplex/stores"
import { Simulator } from "effect-duplex/testkit"
import express from "express"
import agent from "./agent.ts"

const users = new Map([["a-session-cookie", { name: "Sam" }]])

const app = express()
app.use(express.urlencoded())
app.post("/contact", (request, response) => response.json({ received: request.body }))

const server = await Server.start(agent, {
  app: app.listen(Number(process.env.PORT ?? 3000), "127.0.0.1"),
  // For a real model, use `OpenAiRealtime.layerConfig()`. For a phone number, add `TwilioCarrier.channelConfig()`.
  provider: Simulator.layerProvider(),
  store: JsonlStore.layer({ directory: "calls" }),
  channels: [Browser.channel({ authorize: async (request) => users.get(request.cookies.session ?? "") })]
})
console.log(server.url)

process.once("SIGTERM", () => void server.close().then(() => process.exit()))
