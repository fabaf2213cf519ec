import { expect } from "@effect/vitest"
import { historyOf } from "#harness/link/historyForNewConnection"
import { SessionState } from "#harness/state/SessionState"
import { sourceOf } from "../support/hostSpeech.ts"
import { checkHost } from "./host.ts"

/** All that the rest of a session reads from its state. */
export const viewOf = (state) => {
  const { agent, conversation, floor, host, turns, work } = state
  const stage = ({ call, last, outcome, taskIds }) => [call.callId, last.id, outcome?.id, taskIds?.join()]
  return {
    agent: [agent.connection, agent.isConnected, agent.instructions, agent.tools, conversation.contextCount],
    history: historyOf(state),
    work: [[...work.calls.values(), ...work.tasks.values()].map(stage), [...work.backend], work.taskCount],
    turns: [turns.causes(), turns.dueAtMs(), turns.problem(), { ...turns.tally }],
    floor: [state.idleSinceMs(), state.pausedSinceMs(), floor.interruptions, floor.hasSpoken, floor.isResponding],
    host: [host.speaking?.id, host.protection, host.prompts, host.hasSaid("opening")],
    caller: [structuredClone([...floor.caller.streams().values()]), floor.caller.unheardFrom()]
  }
}

/** The whole state behind a live session's public status. */
export const foldedState = ({ control: { state } }) => state[Object.getOwnPropertySymbols(state)[0]].state

const is = (pattern) => (event) => pattern.test(event.type)
const isSound = (event) =>
  event.type === "audio.output" && event.chunk.audible && sourceOf(event.chunk.streamId) === "agent"
const msOf = (chunk) => (500 * chunk.byteLength) / chunk.sampleRate
const isSpeech = (event) => event.type === "audio.input" && event.chunk.audible

const typedEnds = /^(answer_failed|reconnect_failed|provider_(error|closed|create_failed))$/

const countBy = (events, key) => {
  const counts = {}
  for (const event of events) counts[key(event)] = (counts[key(event)] ?? 0) + 1
  return counts
}

/** The records after which, by any caller's lights, there has to be an answer. It does not ask the session's state. */
const questionsIn = (log) => {
  const questions = log.filter(is(/^(message.input|assistant.turn.requested|task.(completed|failed))$/))
  let speech
  let isDropped = false
  for (const event of log) {
    if (event.type.startsWith("floor.")) isDropped = event.type === "floor.protected" && (isDropped || event.drops)
    if (isDropped || !isSpeech(event)) continue
    if (!(event.sessionTimeMs - speech?.untilMs <= 150)) speech = { first: event, ms: 0 }
    const before = speech.ms
    speech.untilMs = event.sessionTimeMs + (event.spanMs ?? 0)
    speech.ms += msOf(event.chunk)
    if (before < 800 && speech.ms >= 800) questions.push(speech.first)
  }
  const results = log.filter(
    (event) => event.type === "tool.completed" && event.outcome.type === "completed" && !event.noReply
  )
  return [...questions, ...results]
}

/** The longest that the caller may wait after a record, if it shows that something is being done for them. */
const allowanceAfter = (event, toolTimeoutMs) => {
  if (event.type === "tool.started") return toolTimeoutMs + 2000
  // The wait for a client that has gone, or for a new connection, is not a silence of the model's.
  if (event.type === "session.suspended") return Infinity
  if (event.type === "provider.reconnecting") return 22_000
  // The agent's answer waits for the host's line, but not for a hold sound.
  if (event.type.startsWith("host.")) return sourceOf(event.streamId) === "host" ? 12_000 : undefined
  const isStep =
    /^(turn.retried|provider.ready|session.resumed|tool.(requested|delivered|cancelled)|response.state|backend.response|message.input|assistant.turn|speech.stopped|transcript|floor.opened)/
  return isStep.test(event.type) || isSpeech(event) ? 12_000 : undefined
}

/** The times during which a vendor's backend works. The model is then asked once, and no more. */
const backendWorkIn = (log) =>
  log.flatMap((event, index) => {
    if (event.type !== "backend.response" || event.phase !== "started") return []
    const isEnd = (later) =>
      later.responseId === event.responseId || /^(provider.closed|session.resumed)/.test(later.type)
    return [
      [
        event.sessionTimeMs,
        Math.min(log.slice(index + 1).find(isEnd)?.sessionTimeMs ?? Infinity, event.sessionTimeMs + 121_000)
      ]
    ]
  })

/** A continuous model's sound comes in pieces of 100 ms, and one that came after a question can be in a record before it. */
const soundFollowsInStretch = (log, question) => {
  if (log[0].capabilities.outputLifecycle !== "continuous" || !isSpeech(question)) return false
  const { chunk, sessionTimeMs } = log.slice(0, question.sequence).findLast(isSound) ?? {}
  return chunk && sessionTimeMs + msOf(chunk) - 100 > question.sessionTimeMs
}

const checkPromise = ({ host, log }, toolTimeoutMs) => {
  const backendWork = backendWorkIn(log)
  const firstTryMs = log.find(is(/^turn.retried/))?.sessionTimeMs ?? Infinity
  for (const question of questionsIn(log)) {
    if (soundFollowsInStretch(log, question)) continue
    const what = `the answer to ${question.type} at ${question.sessionTimeMs} ms`
    let [dueAtMs, tries] = [question.sessionTimeMs + 12_000, 0]
    const playsUntilMs = playingAt(log, question.sequence)
    dueAtMs = Math.max(dueAtMs, playsUntilMs + 12_000)
    for (const event of log.slice(question.sequence)) {
      if (host?.cutIns.includes(event.sequence - 1)) break
      for (const [fromMs, toMs] of firstTryMs <= dueAtMs ? backendWork : []) {
        if (fromMs <= dueAtMs) dueAtMs = Math.max(dueAtMs, toMs + 12_000)
      }
      if (event.type !== "session.resumed") {
        expect(event.sessionTimeMs, `${what} is sought in time`).toBeLessThanOrEqual(dueAtMs)
      }
      if (isSound(event) || event.noReply) break
      if (event.type === "turn.retried") expect(++tries, `the tries at ${what}`).toBeLessThanOrEqual(3)
      if (event.type === "session.ended") expect(event.reason, `${what}, or a typed end`).toMatch(typedEnds)
      const allowanceMs = allowanceAfter(event, toolTimeoutMs)
      if (allowanceMs !== undefined) {
        dueAtMs = Math.max(dueAtMs === Infinity ? 0 : dueAtMs, event.sessionTimeMs + allowanceMs)
      }
    }
  }
}

/** When the speech that had been sent before a record would end, if nothing cut it. */
const playingAt = (log, sequence) =>
  log
    .slice(0, sequence)
    .filter(isSound)
    .reduce((endMs, { chunk, sessionTimeMs }) => Math.max(endMs, sessionTimeMs) + msOf(chunk), 0)

const checkWork = ({ connections, latest, log, runs }) => {
  const callIds = log.filter(is(/^tool.requested/)).map(({ call }) => call.callId)
  const taskIds = log.filter(is(/^task.accepted/)).map(({ taskId }) => taskId)
  const outcomes = log.filter(is(/^(tool|task)\.(completed|failed|denied|cancelled)/))
  expect(
    countBy(outcomes, (event) => event.taskId ?? event.callId),
    "one outcome each"
  ).toEqual(Object.fromEntries([...callIds, ...taskIds].map((id) => [id, 1])))
  expect(new Set(callIds).size, "each call is logged once").toBe(callIds.length)

  const once = runs.filter(({ name }) => !name.startsWith("again")).map(({ callId }) => callId)
  expect([...new Set(once)], "no effect is repeated").toEqual(once)
  const started = log.filter(is(/^tool.started/)).map(({ callId }) => callId)
  expect(started, "what ran is in the log").toEqual(expect.arrayContaining(runs.map(({ callId }) => callId)))

  const joined = new Set(log.filter(is(/^tool.repeated/)).flatMap(({ callId, firstCallId }) => [callId, firstCallId]))
  const lost = new Set(log.filter(is(/delivery_failed/)).map(({ callId }) => callId))
  for (const { callId, outcome, result = outcome?.result } of outcomes) {
    if (result === undefined || joined.has(callId)) continue
    const tellings = ({ texts }) => texts.filter((text) => text.includes(result)).length
    expect(Math.max(...connections.map(tellings)), `no connection is told of ${callId} twice`).toBeLessThanOrEqual(1)
    if (log.at(-1).reason === "over" && !lost.has(callId)) {
      expect(tellings(latest), `the model knows of ${callId}`).toBe(1)
    }
  }
}

/** What a live session knew at a record is what a session that resumes from that record would know. */
const checkStates = ({ epochs, log, views }) => {
  const resumes = log.filter(is(/^session.resumed/))
  const state = new SessionState(10_000)
  let next = 0
  for (const { sequence, session, view } of views) {
    // The last records of a writer that was killed, or fenced off, never reached the log.
    const isStored = sequence < (resumes.find(({ epoch }) => epoch > epochs.get(session))?.sequence ?? log.length + 1)
    if (!isStored || sequence < next) continue
    while (next < sequence) state.add(log[next++])
    expect(viewOf(state), `the state at record ${sequence}`).toEqual(view)
  }
}

export const check = (call, toolTimeoutMs) => {
  const { connections, log } = call
  expect(
    log.map(({ sequence }) => sequence),
    "the log has no gap"
  ).toEqual(log.map((_, index) => index + 1))
  expect(log.filter(is(/^session.ended/)), "the log ends once").toEqual([log.at(-1)])
  expect(
    connections.filter(({ isOpen }) => isOpen),
    "every connection is released"
  ).toEqual([])
  if (call.epochs.size === 0) return expect(log.at(-1).reason).toMatch(/provider_create_failed|owner_revoked/)
  checkPromise(call, toolTimeoutMs)
  checkWork(call)
  checkStates(call)
  if (call.host !== undefined) checkHost(call)
}
