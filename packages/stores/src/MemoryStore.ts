/**
 * Logs kept in memory, for tests and for calls that need no record. Nothing is ever evicted, audio included.
 */
import { Effect, Layer } from "effect"
import { encrypting } from "#encryption/store"
import { EventStore } from "#harness"
import { makeMemoryStore } from "./internal/memory.ts"

export const layer: Layer.Layer<EventStore> = Layer.effect(
  EventStore,
  Effect.flatMap(Effect.sync(makeMemoryStore), encrypting)
)
