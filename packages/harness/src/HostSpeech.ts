/**
 * The host's own speech: `session.play`, `session.say`, and a turn that may not be interrupted.
 */
export type * from "./model/speech.ts"
export { checkClip, checkWords } from "./internal/media/clips.ts"
