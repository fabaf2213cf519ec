import { excerpt } from "#common/text"
import type { VendorError } from "./frames.ts"

/** Trying again cannot help with these. They show in errors, in failed responses and in close reasons. */
const final =
  /invalid_api_key|insufficient_quota|account_deactivated|billing_hard_limit_reached|credit_balance_exhausted|model_not_found/

export const isFinal = (text: string) => final.test(text)

export const describe = (error: VendorError | null | undefined, fallback: string) => {
  const code = String(error?.code ?? "") || error?.type || fallback
  return {
    code: excerpt(code, 200),
    message: excerpt(error?.message || `The vendor reported ${code}`, 2000),
    final: isFinal(`${code} ${error?.type}`),
    /** The vendor is in trouble, and not our request. */
    transient: /server_error|internal_error|rate_limit/.test(`${code} ${error?.type}`)
  }
}

// Vendors that borrow this protocol have their own codes, or none, so the message counts too.
const matches = (pattern: RegExp) => (error: VendorError) => pattern.test(`${error.code} ${error.message}`)

export const isBusy = matches(/conversation_already_has_active_response|already has an active response/i)

export const isNothingToCancel = matches(/response_cancel_not_active|no active response/i)

/** Truncation is the only request of ours that names an item. */
export const isAboutTruncation = matches(/truncat|item not found/i)

export const isInvalidRequest = (error: VendorError) => /invalid_(request|event)/.test(`${error.type} ${error.code}`)
