// Stands in for the text model: a chat endpoint that follows a few rules about the words that were recognised.
import { createServer } from "node:http"
import { json } from "node:stream/consumers"
import { Effect } from "effect"

export const summary = "This caller wants to change a booking."

const specials = "Tonight we have pumpkin soup, mushroom risotto, grilled fish with lemon, and apple pie with cream. "

const toCaller = [
  [/table/i, (words) => ["One moment.", "book", { words }]],
  [/special/i, () => [specials.repeat(3)]],
  [/park/i, () => ["Yes, there is parking behind the restaurant."]],
  [/pay|card/i, () => ["Please enter your card number.", "pay", {}]],
  [/manager/i, () => ["I will put you through to the manager.", "transfer", { to: "+15550109", summary }]],
  [/kitchen/i, () => ["I will try the kitchen.", "transfer", { to: "sip:kitchen@127.0.0.1:5074" }]],
  [/cake/i, () => ["", "order", {}]],
  [/keypad: 9/, () => ["", "press", { keys: "42#" }]]
]

const afterTool = [
  [/no_answer/, "Sorry, nobody answered in the kitchen."],
  [/busy/, "Sorry, the kitchen is busy."],
  [/endedBy/, "Thank you, your payment is complete."],
  [/may or may not/, "I am checking on your order."]
]

const answerTo = (messages) => {
  const { content, role } = messages.at(-1)
  const words = typeof content === "string" ? content : JSON.stringify(content)
  const result = afterTool.find(([pattern]) => pattern.test(role === "tool" ? words : ""))
  if (role === "tool") return [result?.[1] ?? "That is done, see you tonight."]
  const rule = toCaller.find(([pattern]) => pattern.test(words))
  if (/may or may not/.test(JSON.stringify(messages.slice(-3)))) return [afterTool[3][1]]
  if (/line dropped/.test(JSON.stringify(messages))) return ["Sorry, the line dropped for a moment."]
  return rule?.[1](words) ?? ["Good evening, how can I help you?"]
}

export const chat = Effect.gen(function* () {
  const prompts = []
  const server = createServer(async (request, response) => {
    const { messages } = await json(request)
    prompts.push(messages)
    const [content, name, args] = answerTo(messages)
    const call = {
      index: 0,
      id: `call-${prompts.length}`,
      type: "function",
      function: { name, arguments: JSON.stringify(args) }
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
