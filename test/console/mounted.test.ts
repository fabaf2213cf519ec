// The console in a server of a user's own.
import { expect, it } from "@effect/vitest"
import { Effect } from "effect"
import { Session } from "effect-duplex"
import { ConsoleRoutes } from "effect-duplex/console"
import { listen } from "../support/ownServer.ts"
import { http } from "../support/server.ts"

const operators = {
  boss: {},
  north: { filter: { metadata: { clinic: "north" } } },
  broken: { filter: { metadata: { clinic: undefined } } }
}

const open = Effect.gen(function* () {
  const authorize = ({ cookies }) => Effect.fromNullishOr(operators[cookies.user])
  const { host, services } = yield* listen(
    ConsoleRoutes.layer({ path: "/admin/calls", signInUrl: "/login", authorize })
  )
  for (const clinic of ["north", "south"]) {
    for (const id of [clinic, `${clinic}-live`]) {
      const session = yield* Effect.provideContext(Session.start({ id, metadata: { clinic } }), services)
      yield* Effect.all([
        session.sendText(`Hello ${clinic}`),
        session.flush,
        id === clinic ? session.close() : Effect.void
      ])
    }
  }
  return (user, path, { headers, ...options } = {}) =>
    http(`http://${host}/admin/calls${path}`, { ...options, headers: { cookie: `user=${user}`, ...headers } })
})

const aboutOneCall = ["", "?afresh&peaks", "/events", "/audio?ms=1000", "/wav", "/jsonl", "/txt", "/vtt", "/eval.mjs"]
const close = { method: "POST", body: '{"type":"close"}' }

it.live("is served under its path, and every route asks who is signed in", () =>
  Effect.gen(function* () {
    const ask = yield* open
    expect([(yield* ask("boss", "")).headers.location, (yield* ask("nobody", "/")).headers.location]).toEqual([
      "./calls/",
      "/login"
    ])
    expect(yield* ask("boss", "/")).toMatchObject({ status: 200, headers: { "x-content-type-options": "nosniff" } })
    const paths = [
      "/app.js",
      ...["server", "calls", "total", "overview", "live", "attempts/a"].map((name) => `/api/${name}`)
    ]
    for (const path of [...paths, ...aboutOneCall.map((rest) => `/api/calls/north${rest}`)]) {
      expect([path, (yield* ask("boss", path)).status < 300, (yield* ask("nobody", path)).status]).toEqual([
        path,
        true,
        401
      ])
    }
    const elsewhere = { ...close, headers: { origin: "https://other.test" } }
    const posts = [
      yield* ask("nobody", "/api/calls/north-live", close),
      yield* ask("boss", "/api/calls/north-live", elsewhere)
    ]
    expect(posts.map(({ status }) => status)).toEqual([401, 403])
  })
)

it.live("an operator's filter holds on every route, and another's call looks like none", () =>
  Effect.gen(function* () {
    const ask = yield* open
    const ids = (path) =>
      Effect.map(ask("north", path), ({ json }) =>
        (json().calls ?? json()).map(({ sessionId }) => sessionId).toSorted()
      )
    expect([yield* ids("/api/calls"), yield* ids("/api/live")]).toEqual([["north", "north-live"], ["north-live"]])
    for (const query of ["where=clinic%3Dsouth", "search=south", "where=clinic%3Dsouth&where=clinic%3Dsouth"]) {
      expect([yield* ids(`/api/calls?${query}`), (yield* ask("north", `/api/total?${query}`)).json().total]).toEqual([
        [],
        0
      ])
    }
    const overview = `/api/overview?edges=0,${Date.now() + 1000}`
    expect([
      (yield* ask("north", overview)).json().whole.calls,
      (yield* ask("boss", overview)).json().whole.calls
    ]).toEqual([2, 4])

    const { text: none } = yield* ask("north", "/api/calls/west")
    for (const rest of aboutOneCall) {
      yield* ask("boss", `/api/calls/south${rest}`)
      const [own, other] = [
        yield* ask("north", `/api/calls/north${rest}`),
        yield* ask("north", `/api/calls/south${rest}`)
      ]
      expect([rest, own.status < 300, other.status, other.text]).toEqual([
        rest,
        true,
        404,
        none.replace("west", "south")
      ])
    }
    const posts = [
      yield* ask("north", "/api/calls/south-live", close),
      yield* ask("north", "/api/calls/north-live", close)
    ]
    expect([posts.map(({ status }) => status), (yield* ask("boss", "/api/live")).json()]).toMatchObject([
      [404, 204],
      [{ sessionId: "south-live" }]
    ])
    expect([(yield* ask("broken", "/api/calls")).status, (yield* ask("broken", "/api/calls/north")).status]).toEqual([
      400, 400
    ])
  })
)

it.live("tells who opened, heard, downloaded or paused which call, and shows nothing that it could not tell of", () =>
  Effect.gen(function* () {
    const told = []
    const onAccess = ({ action, operator, sessionId }) =>
      operator === "eve" ? Effect.fail("no log") : told.push(`${operator} ${action} ${sessionId}`)
    const authorize = ({ cookies }) => ({ name: cookies.user, seesAll: true })
    const { host, services } = yield* listen(ConsoleRoutes.layer({ authorize, onAccess }))
    const session = yield* Effect.provideContext(Session.start({ id: "a" }), services)
    const ask = (user, path, options) =>
      http(`http://${host}/api/calls/a${path}`, { ...options, headers: { cookie: `user=${user}` } })
    for (const path of ["", "", "/events", "/txt", "/txt"]) yield* ask("ann", path)
    yield* ask("bo", "", { method: "POST", body: '{"type":"pauseRecording"}' })
    expect(told).toEqual(["ann open a", "ann download txt a", "ann download txt a", "bo pauseRecording a"])
    expect([session.control.state.pauses.length, (yield* ask("eve", "/jsonl")).status]).toEqual([1, 500])
  })
)

it.live("shows of a live call only what is stored, also after that was amended", () =>
  Effect.gen(function* () {
    const { host, services } = yield* listen(ConsoleRoutes.layer({ authorize: () => ({}) }))
    const session = yield* Effect.provideContext(Session.start({ id: "a" }), services)
    const shown = Effect.andThen(
      session.flush,
      Effect.map(http(`http://${host}/api/calls/a`), ({ text }) => text)
    )
    yield* session.sendText("I am Quill, and it starts 4539 1488")
    expect(yield* shown).toMatch(/starts 4539 1488/)
    yield* session.sendText("0343 6467")
    expect(yield* shown).toMatch(/^(?!.*(1488|6467)).*Quill/)
    yield* session.pauseRecording({ discard: true })
    expect(yield* shown).not.toMatch(/Quill/)
  })
)
