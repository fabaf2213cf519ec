/**
 * What the agent last asked. A caller's transcript may come after the agent's answer to it, so two are kept.
 */
import type { TextRecord } from "./records.ts"

const maxLength = 160

/** The last sentence that asks, with what follows it, or else all. */
const lastQuestion = (text: string) => {
  const asking = text.slice(0, Math.max(0, text.lastIndexOf("?")))
  return text.slice(Math.max(...[". ", "! "].map((end) => asking.lastIndexOf(end))) + 1)
}

export class Questions {
  #earlier = ""
  #latest = ""
  #latestAtMs = 0
  #isAnswered = true

  add(record: TextRecord): void {
    const isWhole = record.type === "transcript" || record.type === "host.speech_started"
    if (!isWhole && record.type !== "transcript.fragment") {
      this.#isAnswered ||= record.type === "key.pressed"
    } else if ("role" in record && record.role === "user") {
      this.#isAnswered = true
    } else {
      if (isWhole || this.#isAnswered) [this.#earlier, this.#latest] = [this.#latest, ""]
      this.#latest = (this.#latest + (record.text ?? "")).slice(-maxLength)
      this.#latestAtMs = record.sessionTimeMs
      this.#isAnswered = false
    }
  }

  at(atMs: number): string {
    return lastQuestion(atMs < this.#latestAtMs ? this.#earlier : this.#latest)
  }
}
