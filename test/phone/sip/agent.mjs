// A restaurant on the phone. Each tool writes down what it did, where a second run would show.
import { appendFileSync } from "node:fs"
import { Effect, Redacted, Schema } from "effect"
import { Tool } from "effect-duplex"
import { Line } from "effect-duplex/phone"

const did = (what) => Effect.sync(() => appendFileSync(process.env.DEEDS, `${JSON.stringify(what)}\n`))

const tool = (name, handler) =>
  Tool.make(name, { description: name, parameters: Schema.Record(Schema.String, Schema.String), handler })

export default {
  tools: [
    tool("book", ({ words }) => Line.use(({ call }) => did({ booked: words, from: call.from, to: call.to }))),
    tool("order", () => Effect.andThen(did({ ordered: process.pid }), Effect.sleep("20 seconds"))),
    tool("pay", () =>
      Line.use((line) =>
        Effect.tap(line.collectKeys({ length: 16 }), ({ keys }) => did({ card: Redacted.value(keys) }))
      )
    ),
    tool("press", ({ keys }) => Line.use((line) => line.sendKeys(keys))),
    tool("transfer", ({ summary, to }) => Line.use((line) => line.transfer(to, { summary, timeout: "5 seconds" })))
  ],
  phone: { allow: ["+1555*", "sip:*@127.0.0.1:5074"] }
}
