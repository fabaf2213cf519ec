import { readFile } from "node:fs/promises"
import { ByteSize, Context, Effect, Exit, Layer, Schema, type Scope, Stream } from "effect"
import { EventStore, Harness, SessionCommand, Switchboard } from "effect-duplex"
import type { Cost } from "effect-duplex/history"
import type { SessionEvent } from "effect-duplex/protocol"
import { publishedPrices } from "effect-duplex/replay"
import * as HttpRouter from "effect/http/HttpRouter"
import * as HttpServerRequest from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import { excerpt, oneLine } from "#common/text"
import { invalid } from "#protocol/checks"
import { admits } from "#node/admission"
import { isSameOrigin } from "#node/origin"
import { asPrivateRequest } from "#node/requestSpan"
import { makeAccessLog, type OnAccess } from "./accessLog.ts"
import { audioRange, download, downloads } from "./files.ts"
import { filterOf, listCalls, newest } from "./finding.ts"
import { checkOperator, type Operator } from "./operator.ts"
import { makeOverview } from "./overview.ts"
import { failure, headers, refuse } from "./responses.ts"
import type { StartFailures } from "./startFailures.ts"
import { makeViews, noSuchCall, tooLarge } from "./views.ts"

export interface Settings {
  /** Where it is, such as `/admin/calls`. Default `/`. */
  readonly path?: `/${string}` | undefined
  /** Where a browser goes when `authorize` fails. */
  readonly signInUrl?: string | undefined
  /** A bridge on the same origin, for the page that talks to the agent. Without one there is no such page. */
  readonly voice?: { readonly url: string; readonly transport?: "websocket" | "webrtc" | undefined } | undefined
  /** Default `publishedPrices`. */
  readonly prices?: Cost.Prices | undefined
  /** Is told before a call is opened, heard, downloaded or acted on. If it fails, that is refused. By default it is a line in Effect's log. */
  readonly onAccess?: OnAccess | undefined
  /** Not public. */
  readonly "~startFailures"?: StartFailures
}

/** What the page needs to know of its server. */
export type ServerInfo = Pick<Settings, "voice">

export interface EventsPage {
  readonly events: ReadonlyArray<SessionEvent>
  readonly matches: number
}

const maxEvents = 5000
const maxSteps = 100

/** In `dist`, whether this file runs from there or from source. */
const pageFolder = new URL("../../../../dist/console/page/", import.meta.url)

const assets = {
  "/": ["index.html", "text/html"],
  "/app.js": ["app.js", "text/javascript"],
  "/app.css": ["app.css", "text/css"]
} as const

export type Request = HttpServerRequest.HttpServerRequest

interface Asked {
  readonly id: string
  readonly operator: Operator
  readonly query: URLSearchParams
  readonly count: (name: string) => number
  readonly request: Request
}

/** The console's page, and the data behind it. */
export const addRoutes = Effect.fnUntraced(function* (
  settings: Settings,
  authorize: (request: Request) => Effect.Effect<unknown>
) {
  const { path: base = "/", prices = publishedPrices, signInUrl, voice } = settings
  const router = yield* HttpRouter.HttpRouter
  const { store } = yield* Harness
  const given = yield* Effect.serviceOption(Switchboard)
  const switchboard =
    given._tag === "Some" ? given.value : Context.get(yield* Layer.build(Switchboard.layer), Switchboard)
  const withStore = Effect.provideService(EventStore, store)
  const view = yield* makeViews(prices)
  const overview = yield* withStore(makeOverview(prices))
  const logAccess = makeAccessLog(settings.onAccess)
  const json = HttpServerResponse.jsonUnsafe

  /** Every route goes through here, so none can miss the sign-in. */
  const route = (
    method: "GET" | "POST",
    path: `/${string}`,
    handle: (asked: Asked) => Effect.fn.Return<HttpServerResponse.HttpServerResponse, unknown, Scope.Scope | EventStore>
  ) =>
    router.add(method, `${base.replace(/\/$/, "")}${path}` as `/${string}`, (request) =>
      Effect.gen(function* () {
        if (!isSameOrigin(request.headers)) return refuse(403, "This origin may not connect")
        const signedIn = yield* authorize(request)
        if (!admits(signedIn)) {
          return path === "/" && signInUrl !== undefined
            ? HttpServerResponse.redirect(signInUrl)
            : refuse(401, "Sign in first")
        }
        const operator = yield* checkOperator(signedIn)
        const params = yield* HttpRouter.params
        const query = new URLSearchParams(request.url.replace(/^[^?]*/, ""))
        const count = (name: string) => Math.max(0, Math.floor(Number(query.get(name))) || 0)
        return yield* handle({ id: params.id ?? "", operator, query, count, request })
      }).pipe(withStore, Effect.catch(failure), Effect.map(HttpServerResponse.setHeaders(headers)), asPrivateRequest)
    )

  /** Opens one call for a route. A call that the operator may not see is reported as not found. */
  const open = Effect.fnUntraced(function* ({ id, operator, query }: Pick<Asked, "id" | "operator"> & Partial<Asked>) {
    const { filter } = operator
    const opening = view(id, query?.has("afresh"))
    if (filter === undefined) return yield* opening
    const call = yield* Effect.mapError(opening, (error) =>
      "reason" in error && error.reason._tag !== "Unavailable" ? noSuchCall(id) : error
    )
    return (yield* call.meets(filter)) ? call : yield* noSuchCall(id)
  })

  const use = (asked: Asked, action: string) => Effect.tap(open(asked), logAccess(asked, action))

  for (const [path, [name, type]] of Object.entries(assets)) {
    yield* route("GET", path as `/${string}`, function* ({ request }) {
      // The page's links are relative to its folder.
      const [own = ""] = request.originalUrl.split("?")
      if (path === "/" && !own.endsWith("/")) return HttpServerResponse.redirect(`./${own.split("/").at(-1)}/`)
      const bytes = yield* Effect.promise(() => readFile(new URL(name, pageFolder)))
      return HttpServerResponse.uint8Array(bytes, { contentType: `${type}; charset=utf-8` })
    })
  }

  yield* route("GET", "/api/server", function* () {
    return json({ voice } satisfies ServerInfo)
  })

  yield* route("GET", "/api/attempts/:id", function* ({ id }) {
    return json(settings["~startFailures"]?.get(id) ?? null)
  })

  yield* route("GET", "/api/calls", function* ({ operator, query }) {
    return json(yield* listCalls(yield* filterOf(query, operator), query.get("after"), switchboard))
  })

  yield* route("GET", "/api/total", function* ({ operator, query }) {
    const { calls, hasMore } = yield* newest(yield* filterOf(query, operator))
    return json({ total: calls.length, hasMore })
  })

  yield* route("GET", "/api/overview", function* ({ operator, query }) {
    const edges = (query.get("edges") ?? "").split(",").map(Number)
    if (edges.length > maxSteps + 1) return yield* invalid(`An overview has up to ${maxSteps} steps`)
    const { calls, hasMore } = yield* newest(yield* filterOf(query, operator))
    return json({ ...(yield* overview(calls, edges)), hasMore })
  })

  yield* route("GET", "/api/live", function* ({ operator }) {
    const live = yield* switchboard.sessions
    if (operator.filter === undefined) return json(live)
    return json(
      yield* Effect.filter(live, ({ sessionId: id }) =>
        Effect.map(Effect.exit(Effect.scoped(open({ id, operator }))), Exit.isSuccess)
      )
    )
  })

  yield* route("GET", "/api/calls/:id", function* (asked) {
    const call = yield* use(asked, "open")
    const live = !call.hasEnded() && (yield* switchboard.sessions).some(({ sessionId }) => sessionId === asked.id)
    const changed = yield* call.view(live, asked.query.has("peaks"), asked.query.get("known"))
    return json(changed ?? null)
  })

  yield* route("GET", "/api/calls/:id/events", function* (asked) {
    const { count, query } = asked
    const text = (query.get("filter") ?? "").toLowerCase()
    const { records } = yield* use(asked, "open")
    const matches =
      text === "" ? records : records.filter((event) => JSON.stringify(event).toLowerCase().includes(text))
    const events = matches.slice(count("from"), count("from") + Math.min(count("limit") || 200, maxEvents))
    return json({ events, matches: matches.length } satisfies EventsPage)
  })

  yield* route("GET", "/api/calls/:id/audio", function* (asked) {
    return yield* audioRange((yield* use(asked, "listen")).sound, asked.count("ms"), asked.request.headers.range)
  })

  for (const kind of downloads) {
    yield* route("GET", `/api/calls/:id/${kind}`, function* (asked) {
      // A live call is cut where it is now, since an export reads it several times, and a damaged one before the damage.
      const call = yield* use(asked, `download ${kind}`)
      if (call.isCut()) return refuse(413, tooLarge)
      const through = call.sequence()
      return yield* download((pcm) => Stream.take(store.read(asked.id, { pcm }), through), asked.id, kind)
    })
  }

  yield* route("POST", "/api/calls/:id", function* (asked) {
    if (asked.operator.filter !== undefined) yield* open(asked)
    const body = yield* Effect.provideService(asked.request.json, HttpServerRequest.MaxBodySize, ByteSize.mebibytes(2))
    const command = yield* Schema.decodeUnknownEffect(SessionCommand)(body)
    yield* Effect.andThen(
      logAccess({ ...asked, id: excerpt(oneLine(asked.id), 128) }, command.type),
      switchboard.send(asked.id, command)
    )
    return HttpServerResponse.empty()
  })
})
