import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { postgres } from "../support/postgres.ts"
import { talk, withWorkers } from "../support/workers.ts"

it.live("on PostgreSQL, a call stays in its worker when its client comes back, and is resumed if that is killed", () =>
  Effect.gen(function* () {
    const server = yield* withWorkers(["--store", yield* (yield* postgres).database])
    const call = yield* server.call()
    const resumes = Effect.map(server.log(call.sessionId), (log) =>
      log.filter(({ type }) => type === "session.resumed")
    )
    for (let again = 0; again < 3; again++) yield* talk(yield* server.resume(call))
    expect(yield* resumes).toEqual([])

    process.kill(call.pid, "SIGKILL")
    yield* server.until(/A worker is being replaced/)
    yield* talk(yield* server.resume(call))
    expect(yield* resumes).toHaveLength(1)
  })
)
