import type { Session } from "../../Session.ts"
import type { SessionState } from "../state/SessionState.ts"

/** The state behind each session. It is not public: tests compare it with the fold of the session's log. */
export const states = new WeakMap<Session, SessionState>()
