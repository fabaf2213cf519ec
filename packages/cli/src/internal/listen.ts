import { createServer } from "node:http"
import * as NodeHttpServer from "@effect/platform-node/NodeHttpServer"
import { Effect, Layer } from "effect"
import { systemMessage } from "#common/text"
import { cannot } from "./files.ts"

/** A page that keeps asking, as the console does, would otherwise hold the exit up. */
const gracefulShutdownTimeout = "1 second"

/** An HTTP server for the scope, and its URL. */
export const listen = Effect.fnUntraced(function* (
  { host, port }: { readonly host: string; readonly port: number },
  hint = ""
) {
  const http = createServer()
  const server = yield* Layer.build(NodeHttpServer.layer(() => http, { host, port, gracefulShutdownTimeout })).pipe(
    Effect.mapError((error) => cannot("listen on", `${host} port ${port}`, systemMessage(error) + hint))
  )
  const address = http.address()
  const url = `http://${host.includes(":") ? `[${host}]` : host}:${typeof address === "object" ? address?.port : port}`
  return { server, url }
})
