import type { SessionEvent } from "effect-duplex/protocol"
import type { LineRequest } from "../../model/control.ts"

interface PhoneRequest extends LineRequest {
  settled: LineRequest["settled"]
}

/** What has been asked of phone lines during the call, so that a resume repeats none of it. */
export class Phone {
  requests: ReadonlyArray<PhoneRequest> = []

  /** The unsettled request that occupies this line, such as keys or a transfer. A dial uses another line. */
  occupiedBy(): PhoneRequest | undefined {
    return this.requests.findLast(({ asked, settled }) => settled === undefined && asked.action !== "dial")
  }

  /** How long a tool call has spent collecting keys. It is `Infinity` during a collection. */
  collectingMs(callId: string): number {
    return this.requests
      .filter(({ asked }) => asked.action === "collect_keys" && asked.correlationId === callId)
      .reduce((sum, { asked, settled }) => sum + (settled?.sessionTimeMs ?? Infinity) - asked.sessionTimeMs, 0)
  }

  add(event: SessionEvent): void {
    if (event.type === "phone.requested") this.requests = [...this.requests, { asked: event, settled: undefined }]
    if (event.type !== "phone.settled") return
    const request = this.requests.findLast(({ asked }) => asked.requestId === event.requestId)
    if (request !== undefined) request.settled = event
  }
}
