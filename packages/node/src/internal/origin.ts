/** Whether a request comes from no page at all, from one of this host's, or from an origin that is allowed. */
export const isSameOrigin = (
  { host, origin }: Readonly<Record<string, string | undefined>>,
  allowed: ReadonlyArray<string> = []
): boolean =>
  origin === undefined ||
  allowed.includes(origin) ||
  (URL.canParse(origin) && new URL(origin).host === host?.toLowerCase())

/** What lets a page of an allowed origin read the response. */
export const corsHeaders = (
  { origin }: Readonly<Record<string, string | undefined>>,
  allowed: ReadonlyArray<string> = []
): Record<string, string> =>
  origin !== undefined && allowed.includes(origin)
    ? { "access-control-allow-origin": origin, "access-control-allow-credentials": "true", vary: "origin" }
    : {}
