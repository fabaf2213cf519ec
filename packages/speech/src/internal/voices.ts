/**
 * What the text-to-speech engines have in common.
 */
import { Effect } from "effect"
import { invalidConfig } from "#providers/endpoint"
import { failure } from "./failures.ts"

/** The most audio that is taken for one text: almost six minutes at 24 kHz. */
export const maxSpeechBytes = 16 * 1024 * 1024

export const tooMuchSpeech = () =>
  failure("Closed", "response_too_large", "The server sent more audio for one text than the limit allows")

/** Vendors refuse a text that is empty or only punctuation, and that refusal would read as a lasting one. */
export const hasWords = (text: string): boolean => /[\p{L}\p{N}]/u.test(text)

export const checkSpeed = (speed: number | undefined, slowest: number, fastest: number) =>
  speed === undefined || (speed >= slowest && speed <= fastest)
    ? Effect.void
    : Effect.fail(invalidConfig(`speed must be from ${slowest} to ${fastest}`))
