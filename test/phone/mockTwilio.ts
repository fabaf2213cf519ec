// Twilio, as its documentation describes it: calls that run TwiML, a REST API, and webhooks that the official package signs.
import { setTimeout as sleep } from "node:timers/promises"
import { Effect } from "effect"
import twilio from "twilio"
import WebSocket from "ws"
import { restMock } from "../support/phoneServer.ts"

export const account = { accountSid: `AC${"1".repeat(32)}`, authToken: "the-auth-token" }

const unescape = (text) =>
  text.replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&quot;", '"').replaceAll("&amp;", "&")

/** Enough for TwiML, in which no element holds another of its own name. */
const parse = (xml) =>
  [...xml.matchAll(/<(\w+)((?: \w+="[^"]*")*)(?:\/>|>(.*?)<\/\1>)/g)].map(([, verb, attributes, inner = ""]) => ({
    ...Object.fromEntries([...attributes.matchAll(/(\w+)="(.*?)"/g)].map(([, key, value]) => [key, unescape(value)])),
    verb,
    text: unescape(inner),
    children: parse(inner)
  }))

export const post = (url, form, signature = twilio.getExpectedTwilioSignature(account.authToken, url, form)) =>
  fetch(url, {
    method: "POST",
    body: new URLSearchParams(form),
    headers: { "x-twilio-signature": signature, connection: "close" }
  })

/** `numbers` has the status that each ends with, or who answers. With `callbacks: false`, they all go to another node. */
export const mockTwilio = Effect.fnUntraced(function* ({ callbacks = true, numbers = {} } = {}) {
  const calls = []
  const newCall = (fields) => {
    const call = {
      sid: `CA${calls.length + 1}`,
      status: "in-progress",
      said: [],
      frames: [],
      twiml: [],
      run: 0,
      ...fields
    }
    return (calls.push(call), call)
  }
  const formOf = (call) => ({
    CallSid: call.sid,
    CallStatus: call.status,
    From: call.from,
    To: call.to,
    Direction: call.direction,
    ...(call.answered_by && { AnsweredBy: call.answered_by }),
    ...(call.duration && { CallDuration: call.duration })
  })
  const resource = ({ answered_by = null, duration = null, sid, status }) => ({ sid, status, answered_by, duration })
  const fetchTwiml = async (url, call) => (await post(url, formOf(call))).text()
  const tell = (call, status, url) => (
    (call.status = status),
    callbacks && url && post(url, formOf(call)).catch(() => {})
  )
  const stop = (call) => {
    call.run++
    if (call.socket?.readyState === WebSocket.OPEN) call.socket.send('{"event":"stop"}')
    call.socket?.close()
  }
  const hangUp = (call) => ((call.status = "completed"), stop(call))

  const verbs = {
    Say: (call, { text }) => call.said.push(text),
    Play: (call, { digits }) => call.said.push(digits),
    Pause: () => sleep(50),
    Hangup: hangUp,
    Redirect: async (call, { text }) => execute(call, await fetchTwiml(text, call)),
    Connect: (call, { children: [{ children, url }] }) =>
      new Promise((resolve) => {
        const headers = { "x-twilio-signature": twilio.getExpectedTwilioSignature(account.authToken, url, {}) }
        const customParameters = Object.fromEntries(children.map(({ name, value }) => [name, value]))
        const start = { streamSid: "MZ1", callSid: call.sid, customParameters }
        const socket = (call.socket = new WebSocket(url, { headers }).on("error", () => {}).on("close", resolve))
        socket.on("open", () => socket.send(JSON.stringify({ event: "start", start })))
        socket.on(
          "message",
          (data) => call.frames.push(JSON.parse(data)) && String(data).includes("mark") && socket.send(String(data))
        )
      }),
    async Dial(call, { children: [{ statusCallback, text: to, url }] }) {
      const child = newCall({ parent: call.sid, status: "ringing", to, from: call.from, direction: "outbound-dial" })
      await sleep(100)
      if (numbers[to] !== undefined && numbers[to] !== "hangs up") return tell(child, numbers[to], statusCallback)
      await tell(child, "in-progress", statusCallback)
      if (url) child.said.push(parse(await fetchTwiml(url, child))[0].children[0].text)
      if (numbers[to] === undefined) await new Promise((resolve) => (child.hangUp = resolve))
      child.duration = numbers[to] === undefined ? "60" : "1"
      await tell(child, "completed", statusCallback)
    }
  }

  const execute = async (call, xml) => {
    const run = ++call.run
    call.twiml.push(xml)
    for (const each of parse(xml)[0]?.children ?? []) if (call.run === run) await verbs[each.verb](call, each)
    if (call.run === run) hangUp(call)
  }
  const begin = (call, xml) => void execute(call, xml).catch(() => hangUp(call))

  const create = async (call, form) => {
    await sleep(100)
    const found = numbers[call.to] ?? "human"
    if (!/^(human|machine)/.test(found)) return tell(call, found, form.get("StatusCallback"))
    await tell(call, "in-progress", form.get("StatusCallback"))
    if (form.has("MachineDetection")) call.answered_by = found
    return begin(call, await fetchTwiml(form.get("Url"), call))
  }

  const api = yield* restMock(({ body, method, path, query }) => {
    const form = new URLSearchParams(body)
    if (path.endsWith("/Calls.json") && method === "GET") {
      return [
        200,
        {
          calls: calls
            .filter(({ parent }) => parent === query.get("ParentCallSid"))
            .slice(-1)
            .map(resource),
          next_page_uri: null
        }
      ]
    }
    if (path.endsWith("/Calls.json")) {
      const made = newCall({ status: "queued", to: form.get("To"), from: form.get("From"), direction: "outbound-api" })
      create(made, form).catch(() => {})
      return [201, resource(made)]
    }
    const call = calls.find(({ sid }) => path.endsWith(`/${sid}.json`))
    if (call === undefined) return [404, { code: 20404, message: "Not found" }]
    if (method === "GET") return [200, resource(call)]
    if (call.status !== "in-progress") return [400, { code: 21220, message: "Call is not in-progress" }]
    if (form.get("Twiml")?.length > 4000) return [400, { code: 32018, message: "Twiml size exceeded" }]
    if (form.has("Status")) hangUp(call)
    else stop(call)
    if (form.has("Twiml")) begin(call, form.get("Twiml"))
    return [200, resource(call)]
  })
  yield* Effect.addFinalizer(() => Effect.sync(() => calls.forEach(hangUp)))

  const ring = (url, from = "+15550123") =>
    Effect.promise(async () => {
      const call = newCall({ from, to: "+15550100", direction: "inbound" })
      begin(call, await fetchTwiml(url, call))
      return call
    })
  return { api, calls, ring, hangUp }
})
