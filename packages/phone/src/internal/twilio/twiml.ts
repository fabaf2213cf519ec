/**
 * The TwiML that keeps a call: it connects a stream, and another whenever that one ends.
 */
import { escapeIn } from "#common/xml"
import type { PhoneCall } from "../../Line.ts"
import type { Transfer } from "../carrier.ts"
import { isSipAddress } from "../destinations.ts"

const text = (words: string) => escapeIn(words, /[&<>]/g)

const element = (name: string, attributes: Readonly<Record<string, string | number | undefined>>, inner = "") => {
  const written = Object.entries(attributes).map(([key, value]) =>
    value === undefined ? "" : ` ${key}="${escapeIn(String(value), /[&<"]/g)}"`
  )
  return `<${name}${written.join("")}${inner === "" ? "/>" : `>${inner}</${name}>`}`
}

const response = (verbs: string) => `<?xml version="1.0" encoding="UTF-8"?>${element("Response", {}, verbs)}`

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

export interface Speech {
  readonly wait: string
  readonly sorry: string
  readonly voice?: string | undefined
  readonly language?: string | undefined
}

/** A call, and the proof that its stream has to bring. */
export interface Ticket {
  readonly call: PhoneCall
  readonly token: string
  /** The call's parameters, for a URL. */
  readonly sealed: string | undefined
  readonly message?: string | undefined
}

const defined = (fields: Readonly<Record<string, string | undefined>>) =>
  Object.entries(fields).filter((entry): entry is [string, string] => entry[1] !== undefined)

export const makeTwiml = (publicUrl: string, speech: Speech) => {
  const socketUrl = publicUrl.replace(/^http/, "ws")
  const urlWith = (query: Readonly<Record<string, string | undefined>>) =>
    `${publicUrl}?${new URLSearchParams(defined(query)).toString()}`.replace(/\?$/, "")
  const say = (words: string) => element("Say", { voice: speech.voice, language: speech.language }, text(words))
  const apology = say(speech.sorry) + element("Hangup", {})

  const tries = ({ call, message, token }: Ticket) => {
    const parameters = defined({
      ...call.parameters,
      [own.token]: token,
      [own.from]: call.from,
      [own.to]: call.to,
      [own.direction]: call.direction,
      [own.answeredBy]: call.answeredBy,
      [own.message]: message
    }).map(([name, value]) => element("Parameter", { name, value }))
    const connect = element("Connect", {}, element("Stream", { url: socketUrl }, parameters.join("")))
    const gap = (index: number) => (index % 5 === 3 ? say(speech.wait) : element("Pause", { length: 1 }))
    return Array.from({ length: maxTries }, (_, index) => (index < 2 ? "" : gap(index)) + connect)
  }

  /** `verb`, as many tries as fit in a request, and then the webhook, which gives the rest. */
  const andBack = (verb: string, ticket: Ticket) => {
    const query = { [own.sealed]: ticket.sealed, [own.again]: ticket.call.answeredBy ?? "" }
    const redirect = element("Redirect", {}, text(urlWith(query)))
    let verbs = verb
    for (const next of tries(ticket)) {
      if (response(verbs + next + redirect).length > maxInlineLength) break
      verbs += next
    }
    return response(verbs + redirect)
  }

  return {
    socketUrl,
    urlWith,
    connect: (ticket: Ticket) => response(tries(ticket).join("") + apology),
    apology: response(apology),
    summary: (words: string | undefined) => response(words === undefined ? "" : say(words)),
    sendKeys: (digits: string, ticket: Ticket) => andBack(element("Play", { digits }), ticket),
    transfer({ reference, ringMs, summary, to }: Transfer, ticket: Ticket) {
      const callbacks = {
        url: summary === undefined ? undefined : urlWith({ [own.summary]: reference }),
        statusCallback: urlWith({ [own.status]: reference }),
        statusCallbackEvent: "answered completed"
      }
      const target = element(isSipAddress(to) ? "Sip" : "Number", callbacks, text(to))
      return andBack(element("Dial", { timeout: Math.ceil(ringMs / 1000) }, target), ticket)
    }
  }
}

export type Twiml = ReturnType<typeof makeTwiml>
