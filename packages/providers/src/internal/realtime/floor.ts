/** A response that we want. */
export interface Request {
  readonly guidance: string | undefined
  /** How often it has lost the floor to the vendor's own turn. */
  readonly losses: number
}

/** How long the vendor has to start its own answer once the caller stops. */
const vendorTurnMs = 1500
/** How long a result waits for the other calls of its response. */
const siblingsMs = 3000
/** How long a request may go without a response or a refusal. */
const answerMs = 10_000
/** A caller whose audio stops in mid-speech never gets a `speech_stopped`. */
const mutedMs = 10_000
/** The pause before asking again when the vendor says that it is busy with a response that we do not know of. */
const retryMs = 500
const maxLosses = 20

/**
 * The one owner of the question of who may speak, on a wire with turns. It is told what happens, and `take` says when
 * to ask for a response. All that was wanted while the floor was taken becomes one request.
 */
export class Floor {
  #responding = false
  #speaking = false
  #audioAt = 0
  #holdUntil = 0
  #wanted: Request | undefined
  /** What was wanted at a commit that the vendor may answer by itself. */
  #wantedAtCommit: Request | undefined
  /** Our latest request. It is kept once answered, since a refusal can arrive after the response that caused it. */
  #asked: { readonly eventId: string; readonly request: Request; at: number | undefined } | undefined
  /** The response of each call that has no result yet. */
  readonly #openCalls = new Map<string, string | undefined>()
  /** Set while results wait to be spoken about. */
  #results: { readonly since: number; readonly responses: Set<string | undefined> } | undefined

  /** The request that the host interrupted while it was on its way. */
  #calledOff: string | undefined

  isAsking() {
    return this.#asked?.at !== undefined
  }

  callOff() {
    this.#calledOff = this.#asked?.eventId
  }

  /** Whether the response that starts now answers that request. Once the caller has spoken again, it may answer them. */
  isCalledOff() {
    return this.isAsking() && this.#asked?.eventId === this.#calledOff
  }

  /** Whether something waits for a request that has yet to be made. */
  isWanting() {
    return this.#wanted !== undefined || this.#results !== undefined
  }

  isRequest(eventId: string | undefined) {
    return eventId !== undefined && eventId === this.#asked?.eventId
  }

  /** The session has waited long enough for whatever holds the floor. */
  clear() {
    this.#asked = undefined
    this.#speaking = false
    this.#holdUntil = 0
  }

  deadline() {
    return Math.min(this.#askAt(), this.#answerBy())
  }

  want(guidance?: string) {
    this.#wanted = { guidance: guidance ?? this.#wanted?.guidance, losses: 0 }
  }

  callOpened(callId: string, responseId: string | undefined) {
    return void this.#openCalls.set(callId, responseId)
  }

  callAnswered(callId: string, now: number) {
    this.#results ??= { since: now, responses: new Set() }
    if (this.#openCalls.has(callId)) this.#results.responses.add(this.#openCalls.get(callId))
    this.#openCalls.delete(callId)
  }

  /** Its result asks for no response. */
  callClosed(callId: string) {
    this.#openCalls.delete(callId)
  }

  audioSent(now: number) {
    this.#audioAt = now
  }

  /** The vendor answers a commit of speech, but not one of silence, so what is wanted waits to see which it was. */
  committed(now: number) {
    this.#wantedAtCommit = this.#wanted
    this.#holdUntil = now + vendorTurnMs
  }

  speechStarted(now: number) {
    this.#speaking = true
    this.#audioAt = now
  }

  speechStopped(now: number, vendorAnswers: boolean) {
    if (vendorAnswers) this.#calledOff = undefined
    // Some vendors start their answer before they say that the speech has stopped.
    if ((this.#speaking || this.#wantedAtCommit !== undefined) && vendorAnswers && !this.#responding) {
      this.#holdUntil = now + vendorTurnMs
    }
    this.#speaking = false
  }

  /**
   * Answers true if the response is to be cancelled, and another asked for: it is ours and the caller has begun to
   * speak since we asked, or it is the vendor's answer to a commit and lacks the guidance that was wanted.
   */
  responseStarted(now: number, speechInterrupts: boolean): boolean {
    const overtaken =
      speechInterrupts && this.#asked?.at !== undefined && this.#speaking && now < this.#audioAt + mutedMs
    if (overtaken && this.#asked !== undefined) this.#requeue(this.#asked.request)
    if (this.#asked !== undefined) this.#asked.at = undefined
    const unguided = this.#wantedAtCommit?.guidance !== undefined
    if (this.#wanted === this.#wantedAtCommit && !unguided) this.#wanted = undefined
    this.#wantedAtCommit = undefined
    this.#responding = true
    this.#holdUntil = 0
    return overtaken || unguided
  }

  responseEnded() {
    this.#responding = false
  }

  /**
   * The vendor refused the event `eventId`, or did not say which. If it was our request, and was refused because the
   * vendor is `busy`, it is tried again, and the answer is true.
   */
  refused(eventId: string | undefined, busy: boolean, now: number): boolean {
    if (this.#asked === undefined || (eventId === undefined ? !busy : eventId !== this.#asked.eventId)) return false
    const { request } = this.#asked
    this.#asked = undefined
    if (!busy || request.losses >= maxLosses) return false
    this.#requeue(request)
    if (!this.#responding) this.#holdUntil = now + retryMs
    return true
  }

  /** Frees the floor if our request was never answered, and says so. */
  expire(now: number): boolean {
    const expired = now >= this.#answerBy()
    if (expired) this.#asked = undefined
    return expired
  }

  /** The request to send now, if any. */
  take(now: number, nextEventId: () => string) {
    if (now < this.#askAt()) return undefined
    this.#asked = { eventId: nextEventId(), request: this.#wanted ?? { guidance: undefined, losses: 0 }, at: now }
    this.#wanted = undefined
    this.#wantedAtCommit = undefined
    this.#results = undefined
    return this.#asked
  }

  #requeue(request: Request) {
    this.#wanted = { guidance: this.#wanted?.guidance ?? request.guidance, losses: request.losses + 1 }
  }

  #resultsDueAt() {
    if (this.#results === undefined) return Infinity
    for (const response of this.#openCalls.values()) {
      if (this.#results.responses.has(response)) return this.#results.since + siblingsMs
    }
    return 0
  }

  #askAt() {
    if (this.#responding || this.#asked?.at !== undefined) return Infinity
    return Math.max(
      this.#wanted === undefined ? this.#resultsDueAt() : 0,
      this.#holdUntil,
      this.#speaking ? this.#audioAt + mutedMs : 0
    )
  }

  #answerBy() {
    return (this.#asked?.at ?? Infinity) + answerMs
  }
}
