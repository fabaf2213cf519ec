/**
 * The TwiML that keeps a call: it connects a stream, and another whenever that one ends.
 */
import { Effect, type Redacted } from "effect"
import * as Base64Url from "effect/encoding/Base64Url"
import type { Carrier } from "../../../Carrier.ts"
import { apology, hmac, seal, xml } from "../../../CarrierKit.ts"
import type { PhoneCall } from "../../../Line.ts"
import type { Options } from "../../../TwilioCarrier.ts"

const response = (verbs: ReadonlyArray<string>) => `<?xml version="1.0" encoding="UTF-8"?>${xml("Response", {}, verbs)}`

/** The most that Twilio's REST API takes. */
const maxInlineLength = 4000

/** A call is tried this often in all, a second apart after the first two. */
const maxTries = 20

/**
 * The names of our own stream parameters and webhook query fields. A user's names have no hyphen, so none can clash.
 */
export const own = {
  token: "duplex-token",
  from: "duplex-from",
  to: "duplex-to",
  direction: "duplex-direction",
  answeredBy: "duplex-answered-by",
  message: "duplex-message",
  sealed: "duplex-sealed",
  again: "duplex-again",
  status: "duplex-status",
  summary: "duplex-summary"
} as const

export const usersOwn = (entries: Iterable<readonly [string, string]>): Record<string, string> =>
  Object.fromEntries([...entries].filter(([name]) => !name.startsWith("duplex-")))

/** A socket's signature is the same for every call, so each stream also brings a token that is its call's alone. */
export const tokenOf = (authToken: Redacted.Redacted, callSid: string) =>
  Effect.map(hmac(authToken, `effect-duplex stream ${callSid}`), Base64Url.encode)

type Fields = Readonly<Record<string, string | undefined>>

const defined = (fields: Fields) =>
  Object.entries(fields).filter((entry): entry is [string, string] => entry[1] !== undefined)

export const makeTwiml = ({ authToken, publicUrl, speech = {} }: Options) => {
  const { language, sorry = apology, voice, wait = "One moment, please." } = speech
  const socketUrl = publicUrl.replace(/^http/, "ws")
  const urlWith = (query: Fields) => `${publicUrl}?${new URLSearchParams(defined(query)).toString()}`.replace(/\?$/, "")
  const say = (words: string) => xml("Say", { voice, language }, words)
  const giveUp = [say(sorry), xml("Hangup")]

  /** The webhook's URL, with `secrets` encrypted in it. */
  const sealedUrl = (secrets: Fields, query?: Fields) =>
    Effect.map(defined(secrets).length > 0 ? seal(authToken, secrets) : Effect.undefined, (sealed) =>
      urlWith({ [own.sealed]: sealed, ...query })
    )

  const tries = Effect.fnUntraced(function* (call: PhoneCall, message?: string) {
    const parameters = defined({
      ...call.parameters,
      [own.token]: yield* tokenOf(authToken, call.carrierCallId),
      [own.from]: call.from,
      [own.to]: call.to,
      [own.direction]: call.direction,
      [own.answeredBy]: call.answeredBy,
      [own.message]: message
    }).map(([name, value]) => xml("Parameter", { name, value }))
    const connect = xml("Connect", {}, [xml("Stream", { url: socketUrl }, parameters)])
    const gap = (index: number) => (index % 5 === 3 ? say(wait) : xml("Pause", { length: 1 }))
    return Array.from({ length: maxTries }, (_, index) => (index < 2 ? "" : gap(index)) + connect)
  })

  /** `verb`, as many tries as fit in a request, and then the webhook, which gives the rest. */
  const andBack = Effect.fnUntraced(function* (call: PhoneCall, verb: string) {
    const redirect = xml("Redirect", {}, yield* sealedUrl(call.parameters, { [own.again]: call.answeredBy ?? "" }))
    const verbs = [verb]
    for (const next of yield* tries(call)) {
      if (response([...verbs, next, redirect]).length > maxInlineLength) break
      verbs.push(next)
    }
    return response([...verbs, redirect])
  })

  return {
    socketUrl,
    urlWith,
    sealedUrl,
    connect: (call: PhoneCall, message?: string) =>
      Effect.map(tries(call, message), (verbs) => response([...verbs, ...giveUp])),
    apology: response(giveUp),
    summary: (words: string | undefined) => response(words === undefined ? [] : [say(words)]),
    sendKeys: (call: PhoneCall, digits: string) => andBack(call, xml("Play", { digits })),
    transfer(call: PhoneCall, { reference, ringMs, summary, to }: Carrier.Transfer) {
      const callbacks = {
        url: summary === undefined ? undefined : urlWith({ [own.summary]: reference }),
        statusCallback: urlWith({ [own.status]: reference }),
        statusCallbackEvent: "answered completed"
      }
      const target = xml(to.startsWith("sip") ? "Sip" : "Number", callbacks, to)
      return andBack(call, xml("Dial", { timeout: Math.ceil(ringMs / 1000) }, [target]))
    }
  }
}

export type Twiml = ReturnType<typeof makeTwiml>
