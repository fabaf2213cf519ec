import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import { Effect } from "effect"

/** A chat endpoint on loopback. `answerTo(messages, request)` gives the text, and perhaps a tool's name and arguments. */
export const chatServer = Effect.fnUntraced(function* (answerTo) {
  const prompts = []
  const server = createServer(async (request, response) => {
    const body = await json(request)
    const { messages } = body
    prompts.push(messages)
    const [content, name, args] = answerTo(messages, body)
    const call = {
      index: 0,
      id: `call-${prompts.length}`,
      type: "function",
      function: { name, arguments: JSON.stringify(args) }
    }
    if (!body.stream) {
      const choice = { index: 0, message: { role: "assistant", content }, finish_reason: "stop" }
      response.writeHead(200, { "content-type": "application/json" })
      return void response.end(JSON.stringify({ id: "a", model: "rules", created: 0, choices: [choice] }))
    }
    const choices = [
      { delta: { content } },
      ...(name ? [{ delta: { tool_calls: [call] } }] : []),
      { delta: {}, finish_reason: name ? "tool_calls" : "stop" }
    ]
    const chunk = (choice) =>
      JSON.stringify({ id: "a", model: "rules", created: 0, choices: [{ index: 0, ...choice }] })
    response.writeHead(200, { "content-type": "text/event-stream" })
    response.end([...choices.map(chunk), "[DONE]"].map((line) => `data: ${line}\n\n`).join(""))
  })
  yield* Effect.acquireRelease(
    Effect.callback((resume) => void server.listen(0, "127.0.0.1", () => resume(Effect.void))),
    () => Effect.sync(() => server.close().closeAllConnections())
  )
  return { url: `http://127.0.0.1:${server.address().port}/v1`, prompts }
})
