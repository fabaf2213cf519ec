// Stands in for the text model: a chat endpoint that follows a few rules about the words that were recognised.
import { chatServer } from "../../support/chatServer.ts"

const summary = "This caller wants to change a booking."

const specials = "Tonight we have pumpkin soup, mushroom risotto, grilled fish with lemon, and apple pie with cream. "

const toCaller = [
  [/table/i, (words) => ["One moment.", "book", { words }]],
  [/special/i, () => [specials.repeat(3)]],
  [/park/i, () => ["Yes, there is parking behind the restaurant."]],
  [/pay|card/i, () => ["Please enter your card number.", "pay", {}]],
  [/manager|booking/i, () => ["I will put you through to the manager.", "transfer", { to: "+15550109", summary }]],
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

export const chat = chatServer(answerTo)
