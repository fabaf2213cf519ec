// A server for a Twilio number. It needs OPENAI_API_KEY, TWILIO_ACCOUNT_SID, TWILIO_AUTH_TOKEN and TWILIO_PUBLIC_URL.
import { NodeRuntime } from "@effect/platform-node"
import { Layer } from "effect"
import { TwilioCarrier } from "effect-duplex/phone"
import { OpenAiRealtime } from "effect-duplex/providers"
import { Server } from "effect-duplex/server"
import { JsonlStore } from "effect-duplex/stores"
import agent from "./agent.ts"

Server.layer(agent, {
  channels: [TwilioCarrier.channelConfig()],
  provider: OpenAiRealtime.layerConfig(),
  store: JsonlStore.layer({ directory: "calls" })
}).pipe(Layer.launch, NodeRuntime.runMain)
