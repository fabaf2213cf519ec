// A restaurant's phone line: a host who takes bookings, and hands questions about bills to the office.
import { Context, Effect, Layer, Schema } from "effect"
import { Agent, Budget, Guardrail, Task, Tool } from "effect-duplex"
import { hostSpeech } from "./host.ts"

const Booking = Schema.Struct({ name: Schema.String, people: Schema.Int, time: Schema.String })

export class Restaurant extends Context.Service<
  Restaurant,
  {
    readonly freeTimes: (people: number) => Effect.Effect<ReadonlyArray<string>>
    readonly book: (booking: typeof Booking.Type, idempotencyKey: string) => Effect.Effect<{ readonly table: number }>
    readonly refund: (euros: number) => Effect.Effect<void>
  }
>()("Restaurant") {
  static readonly layer = Layer.succeed(Restaurant, {
    freeTimes: (people) => Effect.as(Effect.sleep("3 seconds"), people > 8 ? [] : ["19:00", "21:00"]),
    book: () => Effect.as(Effect.sleep("2 seconds"), { table: 4 }),
    refund: () => Effect.void
  })
}

const findTable = Tool.make("find_table", {
  description: "The times at which a table is free tonight",
  parameters: Schema.Struct({ people: Schema.Int }),
  repeatable: true,
  handler: ({ people }) => Restaurant.use((restaurant) => restaurant.freeTimes(people))
})

const bookTable = Tool.make("book_table", {
  description: "Books a table. It takes a moment, and reports back",
  parameters: Booking,
  handler: (booking) =>
    Tool.Call.use(({ callId }) => Task.start(Restaurant.use((restaurant) => restaurant.book(booking, callId))))
})

const refund = Tool.make("refund", {
  description: "Refunds part of a bill",
  parameters: Schema.Struct({ euros: Schema.Finite }),
  needsApproval: ({ euros }) => euros > 20,
  onRepeat: "refuse",
  handler: ({ euros }) =>
    Effect.as(
      Restaurant.use((restaurant) => restaurant.refund(euros)),
      "Refunded"
    )
})

const endCall = Tool.make("end_call", {
  description: "Hangs up, once you have said goodbye",
  handler: () => Tool.hangUp({ unlessInterrupted: true })
})

const office = {
  agent: "office",
  instructions: "You are the restaurant's office. Sort out bills.",
  tools: [refund.name, endCall.name]
}

const toOffice = Tool.make("transfer_to_office", {
  description: "For anything about a bill",
  handler: () => Effect.as(Tool.handOff(office), "You are now the office.")
})

const noPromises = Guardrail.make({
  name: "allergens",
  role: "assistant",
  check: ({ text }) =>
    /(nut|gluten)-free/i.test(text)
      ? Guardrail.steer("Promise nothing about allergens. Say that the chef will advise.")
      : Guardrail.pass
})

export const agent = Agent.make({
  instructions: "You answer the phone at a restaurant, and take bookings.",
  tools: [findTable, bookTable, toOffice, refund, endCall],
  activeTools: [findTable.name, bookTable.name, toOffice.name, endCall.name],
  plugins: [Budget.make({ maxTokens: 200_000 }), noPromises, ...hostSpeech]
})
