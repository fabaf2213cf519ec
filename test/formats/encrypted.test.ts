import { expect, it } from "@effect/vitest"
import { Context, Effect, Layer, Stream } from "effect"
import { EventStore } from "effect-duplex"
import { NodePlatform } from "effect-duplex/node"
import { LogFormat } from "effect-duplex/protocol"
import { JsonlStore } from "effect-duplex/stores"
import { withKey } from "../privacy/encryptionChecks.ts"
import { found } from "../support/search.ts"
import { filesWith } from "../support/stores.ts"
import { copyOf } from "./pinned.ts"

/** What `encrypted1` was stored with. Those files never change. */
const key = Buffer.alloc(32, "test key").toString("base64")

/** The call's sound is a label, repeated, and 255 codes of μ-law, whose two zeros are stored as one. */
const soundOf = (label) => Buffer.from(`<${label}>`.padEnd(16, "~").repeat(200)).toString("base64")
const codes = Buffer.from(Array.from({ length: 255 }, (_, code) => (code === 0x7f ? 0xff : code))).toString("base64")

it.live("the pinned encrypted call opens whole with its key", () =>
  Effect.gen(function* () {
    const directory = yield* copyOf("encrypted1")
    expect([filesWith(directory, "Quill"), filesWith(directory, "~~~~")]).toEqual([[], []])
    const services = yield* Layer.build(
      Layer.provide(JsonlStore.layer({ directory }), [NodePlatform.layer, withKey(key)])
    )
    const store = Context.get(services, EventStore)
    const records = (yield* Stream.runCollect(store.read("a"))).map(LogFormat.encode)
    const metadata = { customer: { id: 42, name: "Quill" } }

    expect([records[0].instructions, records[0].metadata, records.at(-1).reason]).toEqual([
      "Take bookings",
      metadata,
      "closed"
    ])
    expect(records.filter(({ type }) => type === "transcript").map(({ role, text }) => [role, text])).toEqual([
      ["user", "I am Quill"],
      ["assistant", "Hello, Quill 🎉"]
    ])
    expect(records.flatMap(({ chunk, type }) => (chunk ? [[type, chunk.law, chunk.data]] : []))).toEqual([
      ["audio.input", undefined, soundOf("caller")],
      ["audio.input", undefined, soundOf("caller")],
      ["audio.input", "mulaw", codes],
      ["audio.output", undefined, soundOf("agent")]
    ])
    expect(yield* store.notes.read("a")).toEqual([
      { name: "crm", version: 1, attempts: 1, value: { outcome: "Quill booked" } }
    ])
    expect(yield* Effect.provideContext(found({ metadata: { "customer.id": 42 } }), services)).toEqual(["a"])
  })
)
