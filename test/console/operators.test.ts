// What an answer of `authorize` lets an operator see.
import { expect, it } from "@effect/vitest"
import { Effect, Layer, Option } from "effect"
import { Harness } from "effect-duplex"
import { ConsoleRoutes } from "effect-duplex/console"
import { NodePlatform } from "effect-duplex/node"
import { JsonlStore } from "effect-duplex/stores"
import { folderWith } from "../support/files.ts"
import { listen } from "../support/ownServer.ts"
import { http } from "../support/server.ts"
import { storeOf } from "./calls.ts"

/** Calls that started at the times that name them. */
const open = Effect.fnUntraced(function* (answers) {
  const cwd = yield* folderWith(
    storeOf(Object.fromEntries([1000, 2000, 3000, 4000].map((atMs) => [`at${atMs}`, [{ atMs }]])))
  )
  const { host } = yield* listen(
    ConsoleRoutes.layer({ authorize: ({ headers }) => Effect.succeed(answers[headers.answer]) }).pipe(
      Layer.provide(Harness.layer()),
      Layer.provide(JsonlStore.layer({ directory: `${cwd}/.duplex` })),
      Layer.provide(NodePlatform.layer)
    )
  )
  return (answer, path) => http(`http://${host}/api/${path}`, { headers: { answer } })
})

it.live("only {} opens every call: a refusal is a 401, and an answer with a gap in it a 400", () =>
  Effect.gen(function* () {
    const refusals = [false, undefined, null, "", [], Option.none(), Promise.resolve({})]
    const filters = [
      undefined,
      null,
      {},
      { agent: undefined },
      { sinceMs: 0, untilMs: undefined },
      { metadata: {} },
      { metadata: { owner: undefined } },
      { text: "" },
      { untilMs: Number.NaN }
    ]
    const gaps = [
      true,
      "ann",
      new Map(),
      { name: "ann" },
      { metadata: { owner: "ann" } },
      Option.some({ filter: { agent: "a" } }),
      ...filters.map((filter) => ({ filter }))
    ]
    const answers = [...refusals, ...gaps, {}, { name: "ann", filter: { sinceMs: 0 } }]
    const ask = yield* open(answers)
    for (const path of ["calls", "calls/at1000/txt"]) {
      const statuses = yield* Effect.forEach(answers, (_, at) => Effect.map(ask(at, path), ({ status }) => status))
      expect(statuses).toEqual([...refusals.map(() => 401), ...gaps.map(() => 400), 200, 200])
    }
  })
)

it.live.each([
  [{ sinceMs: 2000, untilMs: 4000 }, "", [3000, 2000]],
  [{ sinceMs: 2000, untilMs: 4000 }, "sinceMs=0&untilMs=9000", [3000, 2000]],
  [{ sinceMs: 2000, untilMs: 4000 }, "sinceMs=3000", [3000]],
  [{ sinceMs: 2000, untilMs: 4000 }, "untilMs=3000", [2000]],
  [{ sinceMs: 2000, untilMs: 4000 }, "sinceMs=4000&untilMs=9000", []],
  [{ sinceMs: 3000 }, "sinceMs=&untilMs=4000", [3000]],
  [{ untilMs: 3000 }, "sinceMs=2000&untilMs=9000", [2000]],
  [{ untilMs: 0 }, "untilMs=9000", []]
])("an operator's period %j can only be narrowed by ?%s", ([filter, query, times]) =>
  Effect.gen(function* () {
    const ask = yield* open([{ filter }])
    const json = (path) => Effect.map(ask(0, path), (response) => response.json())
    expect([
      (yield* json(`calls?${query}`)).calls.map(({ startedAtMs }) => startedAtMs),
      (yield* json(`total?${query}`)).total,
      (yield* json(`overview?edges=0,9000&${query}`)).whole.calls
    ]).toEqual([times, times.length, times.length])
    for (const atMs of [1000, 2000, 3000, 4000]) {
      const isAllowed = atMs >= (filter.sinceMs ?? 0) && atMs < (filter.untilMs ?? Infinity)
      expect([atMs, (yield* ask(0, `calls/at${atMs}/txt?${query}`)).status]).toEqual([atMs, isAllowed ? 200 : 404])
    }
  })
)
