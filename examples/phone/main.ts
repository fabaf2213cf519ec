// A server for a Twilio number. It needs OPENAI_API_KEY, TWILIO_ACCOUNT_SID, TWILIO_AUTH_TOKEN and TWILIO_PUBLIC_URL.
import { createServer } from "node:http"
import { NodeHttpServer, NodeRuntime } from "@effect/platform-node"
import { Layer } from "effect"
import { Harness } from "effect-duplex"
import { BridgeRoutes, NodePlatform } from "effect-duplex/node"
import { TwilioCarrier } from "effect-duplex/phone"
import { OpenAiRealtime } from "effect-duplex/providers"
import { JsonlStore } from "effect-duplex/stores"
import { FetchHttpClient, HttpRouter } from "effect/http"
import { FrontDesk } from "./agent.ts"

HttpRouter.serve(BridgeRoutes.phone(), { disableLogger: true }).pipe(
  Layer.provide(FrontDesk),
  Layer.provide([TwilioCarrier.layerConfig(), OpenAiRealtime.layerConfig(), Harness.layer()]),
  Layer.provide(JsonlStore.layer({ directory: "calls" })),
  Layer.provide([NodePlatform.layer, FetchHttpClient.layer, NodeHttpServer.layer(createServer, { port: 3000 })]),
  Layer.launch,
  NodeRuntime.runMain
)
