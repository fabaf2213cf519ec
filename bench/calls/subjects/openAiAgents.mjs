// The OpenAI Agents SDK and its Twilio transport, with G.711 passed through, no tracing and no log.
import { setTracingDisabled } from "@openai/agents"
import { TwilioRealtimeTransportLayer } from "@openai/agents-extensions"
import { RealtimeAgent, RealtimeSession, tool } from "@openai/agents/realtime"
import { z } from "zod"
import { toolCall } from "../script.mjs"
import { answerCalls, flags } from "./peer.mjs"

setTracingDisabled(true)

const agent = new RealtimeAgent({
  name: "orders",
  instructions: "Help callers with their orders.",
  tools: [
    tool({
      name: toolCall.name,
      description: "Says where an order is",
      parameters: z.object({ order: z.string() }),
      execute: () => "shipped"
    })
  ]
})
const format = { type: "audio/pcmu" }

answerCalls((twilioWebSocket) => {
  const session = new RealtimeSession(agent, {
    transport: new TwilioRealtimeTransportLayer({ twilioWebSocket, url: flags.url }),
    config: { audio: { input: { format }, output: { format } } },
    tracingDisabled: true
  })
  session.on("error", console.error)
  session.connect({ apiKey: process.env.OPENAI_API_KEY, url: flags.url }).catch(console.error)
})
