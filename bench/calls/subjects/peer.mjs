// What the peers have in common. Unlike `duplex serve`, they do not check Twilio's signatures.
import { createServer } from "node:http"
import { parseArgs } from "node:util"
import { WebSocketServer } from "ws"

export const { values: flags } = parseArgs({
  options: { url: { type: "string" }, store: { type: "string" }, gather: { type: "boolean" } }
})

/** Answers each webhook with a stream, and gives that stream's socket to `onStream`. */
export function answerCalls(onStream) {
  const server = createServer((_, response) => {
    response.end('<Response><Connect><Stream url="wss://bench.example/stream"></Stream></Connect></Response>')
  })
  new WebSocketServer({ server }).on("connection", onStream)
  server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}`))
  // Node writes a CPU profile only on an orderly exit.
  process.on("SIGTERM", () => process.exit())
}
