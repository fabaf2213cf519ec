import type { SessionEvent } from "effect-duplex/protocol"

const keys = (count = 0) => `${count} ${count === 1 ? "key" : "keys"}`

const outcomes: Readonly<Record<string, string>> = {
  answered: "answered",
  handed_over: "handed to the trunk",
  busy: "the line was busy",
  no_answer: "nobody answered",
  machine: "a machine answered",
  failed: "it could not be put through",
  caller_left: "the caller hung up",
  unknown: "the outcome is not known",
  interrupted: "it was cut short",
  timeout: "the time ran out",
  length: "complete",
  terminator: "complete"
}

const askedFor = ({ action, count, summary, to }: SessionEvent<"phone.requested">): string => {
  switch (action) {
    case "transfer":
      return `Transferring to ${to}${summary === undefined ? "" : `, with the summary: ${summary}`}`
    case "dial":
      return `Dialling ${to}`
    case "send_keys":
      return `Sending ${keys(count)}`
    case "collect_keys":
      return "Collecting keys, which are not logged"
    case "leave_message":
      return "Leaving a message"
    default:
      return `Asked the line for ${action}`
  }
}

const subjects: Readonly<Record<string, string>> = {
  transfer: "Transfer",
  dial: "Dial",
  send_keys: "Sending keys",
  leave_message: "The message"
}

/** A record about a phone line, for people. */
export const phoneTextOf = (event: SessionEvent<"phone.connected" | "phone.requested" | "phone.settled">): string => {
  if (event.type === "phone.requested") return askedFor(event)
  if (event.type === "phone.connected") {
    const { answeredBy, carrier, from, to } = event
    const machine = answeredBy === "machine" ? ", answered by a machine" : ""
    return `Connected by ${carrier}: ${from || "an unknown number"} called ${to}${machine}`
  }
  const { action, count, error, outcome } = event
  const subject = action === "collect_keys" ? `Collected ${keys(count)}` : (subjects[action] ?? action)
  return `${subject}: ${error ?? outcomes[outcome] ?? outcome}`
}
