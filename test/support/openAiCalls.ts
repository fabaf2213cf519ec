import { createHmac } from "node:crypto"
import { Clock, Context, Effect, Exit, Layer, Redacted, Scope } from "effect"
import { BridgeRoutes } from "effect-duplex/node"
import { OpenAiCarrier, Phone } from "effect-duplex/phone"
import { HttpClient, HttpClientResponse, HttpRouter, HttpServerRequest, HttpServerResponse } from "effect/http"
import { elapse, vendor } from "./vendorCalls.ts"

export const apiKey = "sk-test-0123456789"
const signingKey = Buffer.from("a secret for signing the webhooks")
export const webhookSecret = `whsec_${signingKey.toString("base64")}`
export const secrets = { apiKey: Redacted.make(apiKey), webhookSecret: Redacted.make(webhookSecret) }

const sipHeaders = [
  { name: "From", value: '"Ada" <sip:+15550100@trunk.example>;tag=1' },
  { name: "To", value: "<sip:+15550199@trunk.example>" }
]

export const incoming = (call_id, sip_headers = sipHeaders) =>
  JSON.stringify({ id: "evt_1", object: "event", type: "realtime.call.incoming", data: { call_id, sip_headers } })

export const signed = (body, id, seconds) => ({
  "webhook-id": id,
  "webhook-timestamp": String(seconds),
  "webhook-signature": `v1,${createHmac("sha256", signingKey).update(`${id}.${seconds}.${body}`).digest("base64")}`
})

/** OpenAI in memory: the simulator, a REST API that acts on its calls, and a webhook for each node that is added. */
export const openAi = Effect.fnUntraced(function* (turns = [], options = {}) {
  const made = yield* vendor(turns)
  const scope = yield* Effect.scope
  const [requests, errors, callers] = [[], [], new Map()]
  /** What the API does for the next such action: `{ status, acts }`, where no status means no answer. */
  const faults = { accept: [], reject: [], refer: [], hangup: [] }
  let webhooks = 0

  const answer = (id) =>
    Effect.map(Scope.provide(made.simulator.vendorCall(id), scope), (caller) => (callers.set(id, caller), caller))
  const api = HttpClient.make(
    Effect.fnUntraced(function* (request, url) {
      const [id, action] = url.pathname.split("/").slice(-2)
      const body = request.body._tag === "Empty" ? undefined : JSON.parse(new TextDecoder().decode(request.body.body))
      requests.push({ id, action, body })
      const { acts, message = "No.", status } = faults[action].shift() ?? { status: 200, acts: true }
      if (acts && action === "accept") yield* answer(id)
      if (acts && action === "hangup") yield* callers.get(id)?.hangUp ?? Effect.void
      if (status === undefined) return yield* Effect.never
      const text = status === 200 ? "" : JSON.stringify({ error: { message } })
      return HttpClientResponse.fromWeb(request, new Response(text, { status }))
    })
  )

  const addNode = Effect.fnUntraced(function* (changes = {}, harnessOptions?) {
    const own = yield* Scope.fork(scope)
    const node = yield* Scope.provide(made.boot(harnessOptions), own)
    const onError = (error) => Effect.sync(() => errors.push(error))
    const layer = Phone.layer({ agent: {}, onStarted: () => Effect.void, onError, ...options, ...changes }).pipe(
      Layer.provide(Layer.provide(OpenAiCarrier.layer(secrets), Layer.succeed(HttpClient.HttpClient, api)))
    )
    const services = Context.merge(node.services, yield* node.run(Layer.buildWithScope(Layer.fresh(layer), own)))
    const run = Effect.provideContext(services)
    const handle = yield* run(HttpRouter.toHttpEffect(Layer.fresh(BridgeRoutes.phone())))
    const post = Effect.fnUntraced(function* (body, id = `wh_${++webhooks}`) {
      const headers = signed(body, id, Math.floor((yield* Clock.currentTimeMillis) / 1000))
      const request = HttpServerRequest.fromWeb(
        new Request("http://node.invalid/phone", { method: "POST", headers, body })
      )
      const response = yield* Effect.provideService(handle, HttpServerRequest.HttpServerRequest, request)
      yield* elapse(100)
      return `${response.status} ${(yield* Effect.promise(() => HttpServerResponse.toWeb(response).text())).trim()}`
    })
    return {
      harness: node.harness,
      post,
      ring: (id = "rtc_1", headers?) => Effect.map(post(incoming(id, headers)), () => callers.get(id)),
      attach: (id, given?) => run(OpenAiCarrier.attach(id, given)),
      session: Effect.map(node.harness.sessions, ([session]) => session),
      stop: Scope.close(own, Exit.void)
    }
  })

  const actions = () =>
    requests.map(({ action, body }) => [action, body?.status_code ?? body?.target_uri].join(" ").trim())
  const log = (pattern = "", id = "openai-rtc_1") =>
    Effect.map(made.log(id), (events) => events.filter((event) => new RegExp(`^(${pattern})`).test(event.type)))
  return { ...made, ...(yield* addNode()), addNode, answer, actions, callers, errors, faults, log, requests }
})
