import { ByteSize, Effect, FileSystem, Layer, Predicate, Schema, type Scope, Stream } from "effect"
import { EventStore, SessionCommand, Harness, type SessionSummary, Switchboard } from "effect-duplex"
import type { Cost } from "effect-duplex/history"
import type { SessionEvent } from "effect-duplex/protocol"
import { Search } from "effect-duplex/stores"
import * as HttpRouter from "effect/http/HttpRouter"
import * as HttpServerRequest from "effect/http/HttpServerRequest"
import * as HttpServerResponse from "effect/http/HttpServerResponse"
import { messageOf, oneLine } from "#common/text"
import { audioRange, download } from "./files.ts"
import { makeViews } from "./views.ts"

export interface CallsPage {
  readonly calls: ReadonlyArray<SessionSummary & { readonly live: boolean; readonly node?: string | undefined }>
  readonly more: boolean
}

export interface EventsPage {
  readonly events: ReadonlyArray<SessionEvent>
  readonly matches: number
}

const callsPerPage = 25
const maxEvents = 5000

const assets = {
  "/": ["index.html", "text/html"],
  "/app.js": ["app.js", "text/javascript"],
  "/app.css": ["app.css", "text/css"]
} as const

const statuses: Readonly<Record<string, number>> = {
  NotFound: 404,
  InvalidId: 404,
  InvalidInput: 400,
  Ended: 409,
  NoAudio: 409,
  Empty: 409
}

const failure = (error: unknown) => {
  const reason =
    Predicate.hasProperty(error, "reason") && Predicate.hasProperty(error.reason, "_tag")
      ? String(error.reason._tag)
      : ""
  const status = Schema.isSchemaError(error) || reason === "RequestParseError" ? 400 : (statuses[reason] ?? 500)
  return Effect.succeed(HttpServerResponse.jsonUnsafe({ message: oneLine(messageOf(error)) }, { status }))
}

interface Asked {
  readonly id: string

  readonly query: URLSearchParams
  readonly count: (name: string) => number
  readonly request: HttpServerRequest.HttpServerRequest
}

/** The console's page, from the folder `page`, and the data behind it. */
export const consoleRoutes = (options: {
  readonly page: string
  readonly prices: Cost.Prices
  readonly webRtc: boolean
}) =>
  Layer.effectDiscard(
    Effect.gen(function* () {
      const router = yield* HttpRouter.HttpRouter
      const { store } = yield* Harness
      const switchboard = yield* Switchboard
      const fs = yield* FileSystem.FileSystem
      const open = yield* makeViews(options.prices)
      const json = HttpServerResponse.jsonUnsafe

      const route = (
        method: "GET" | "POST",
        path: `/${string}`,
        handle: (asked: Asked) => Effect.fn.Return<HttpServerResponse.HttpServerResponse, unknown, Scope.Scope>
      ) =>
        router.add(method, path, (request) =>
          Effect.gen(function* () {
            const params = yield* HttpRouter.params
            const query = new URLSearchParams(request.url.replace(/^[^?]*/, ""))
            const count = (name: string) => Math.max(0, Math.floor(Number(query.get(name))) || 0)
            return yield* handle({ id: params.id ?? "", query, count, request })
          }).pipe(Effect.catch(failure))
        )

      for (const [path, [name, type]] of Object.entries(assets)) {
        yield* route("GET", path as `/${string}`, function* () {
          return HttpServerResponse.uint8Array(yield* fs.readFile(`${options.page}/${name}`), {
            contentType: `${type}; charset=utf-8`
          })
        })
      }

      yield* route("GET", "/api/calls", function* ({ count }) {
        const live = new Map((yield* switchboard.sessions).map((call) => [call.sessionId, call]))
        const found = yield* Search.all().pipe(
          Stream.provideService(EventStore, store),
          Stream.drop(count("page") * callsPerPage),
          Stream.take(callsPerPage + 1),
          Stream.runCollect
        )
        const calls = found
          .slice(0, callsPerPage)
          .map((call) => ({ ...call, live: live.has(call.sessionId), node: live.get(call.sessionId)?.node }))
        return json({ calls, more: found.length > callsPerPage } satisfies CallsPage)
      })

      yield* router.add("GET", "/api/server", json({ webRtc: options.webRtc }))

      yield* route("GET", "/api/live", function* () {
        return json(yield* switchboard.sessions)
      })

      yield* route("GET", "/api/calls/:id", function* ({ id, query }) {
        const call = yield* open(id)
        const live =
          call.notes.at(-1)?.type !== "session.ended" &&
          (yield* switchboard.sessions).some(({ sessionId }) => sessionId === id)
        return json(yield* call.view(live, query.has("peaks")))
      })

      yield* route("GET", "/api/calls/:id/events", function* ({ count, id, query }) {
        const text = (query.get("filter") ?? "").toLowerCase()
        const matches = (yield* open(id)).notes.filter((event) => JSON.stringify(event).toLowerCase().includes(text))
        return json({
          events: matches.slice(0, Math.min(count("limit") || 200, maxEvents)),
          matches: matches.length
        } satisfies EventsPage)
      })

      yield* route("GET", "/api/calls/:id/audio", function* ({ count, id, request }) {
        return yield* audioRange((yield* open(id)).sound, count("ms"), request.headers.range)
      })

      for (const kind of ["wav", "jsonl", "txt", "vtt"]) {
        yield* route("GET", `/api/calls/:id/${kind}`, function* ({ id }) {
          return yield* download(store.read(id), (yield* open(id)).sequence(), `${id}.${kind}`)
        })
      }

      yield* route("POST", "/api/calls/:id", function* ({ id, request }) {
        const body = yield* Effect.provideService(request.json, HttpServerRequest.MaxBodySize, ByteSize.mebibytes(2))
        yield* switchboard.send(id, yield* Schema.decodeUnknownEffect(SessionCommand)(body))
        return HttpServerResponse.empty()
      })
    })
  )
