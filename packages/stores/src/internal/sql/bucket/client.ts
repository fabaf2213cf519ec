/** Objects in a store that speaks S3. */
import { Effect, Redacted } from "effect"
import type { StoreError } from "effect-duplex/protocol"
import { messageOf, oneLine } from "#common/text"
import { storeError } from "../../contract.ts"

export interface BucketOptions {
  /** What an object's name is added to, such as `https://calls.s3.eu-north-1.amazonaws.com/audio`. */
  readonly url: string
  readonly accessKeyId: string
  readonly secretAccessKey: Redacted.Redacted
  /** Default `us-east-1`. */
  readonly region?: string | undefined
}

export interface Bucket {
  /** With no slash at its end. */
  readonly url: string
  readonly put: (name: string, bytes: Uint8Array) => Effect.Effect<void, StoreError>
  /** As much of a range as the object has, or nothing if there is no such object. */
  readonly range: (
    name: string,
    from: number,
    to: number
  ) => Effect.Effect<Uint8Array<ArrayBuffer> | undefined, StoreError>
  /** Deletes every version of an object, and says whether there was any. */
  readonly remove: (name: string) => Effect.Effect<boolean, StoreError>
}

/** It has no body if there is no such object. */
interface Answer {
  readonly status: number
  readonly body?: Uint8Array<ArrayBuffer>
  readonly version: string | undefined
}

/** An object is written once, so it has a version or two. */
const maxVersions = 20

export const requestMs = { put: 120_000, other: 20_000 }

const unavailable = (why: string) => storeError("Unavailable", `The audio's bucket failed: ${why}`)

export const makeBucket = Effect.fnUntraced(function* (options: BucketOptions): Effect.fn.Return<Bucket, StoreError> {
  const { accessKeyId, region = "us-east-1", secretAccessKey, url } = options
  if (!/^https?:\/\/[^@?#\s]+$/.test(url) || !URL.canParse(url)) {
    return yield* unavailable("its URL must start with https:// or http://, and have no login or query")
  }
  if (!/^[!-~]+$/.test(accessKeyId + region)) return yield* unavailable("its key id and region must be plain ASCII")
  const { AwsClient } = yield* Effect.promise(() => import("aws4fetch"))
  const signer = new AwsClient({ accessKeyId, secretAccessKey: Redacted.value(secretAccessKey), region, service: "s3" })

  const base = url.replace(/\/$/, "")

  const ask = (name: string, init: RequestInit, accepted: ReadonlyArray<number>) =>
    Effect.tryPromise({
      try: async (signal) => {
        const request = await signer.sign(`${base}/${name}`, init)
        const response = await fetch(request, { signal, redirect: "manual" })
        const version = response.headers.get("x-amz-version-id") ?? undefined
        return { status: response.status, version, body: new Uint8Array(await response.arrayBuffer()) }
      },
      catch: (error) => unavailable(oneLine(messageOf((error as Error).cause ?? error)))
    }).pipe(
      Effect.timeoutOrElse({
        duration: init.method === "PUT" ? requestMs.put : requestMs.other,
        orElse: () => Effect.fail(unavailable("it did not answer in time"))
      }),
      Effect.flatMap(({ body, status, version }): Effect.Effect<Answer, StoreError> => {
        // The rest of an error's text can quote the request's signature.
        const code = status < 300 ? undefined : /<Code>(\w+)</.exec(new TextDecoder().decode(body))?.[1]
        if (accepted.includes(status)) {
          return Effect.succeed({ status, version, body: status === 416 ? new Uint8Array() : body })
        }
        if (code === "NoSuchKey" && init.method !== "PUT") return Effect.succeed({ status, version })
        return unavailable(`it answered ${status} ${code ?? ""}`.trim())
      })
    )

  const remove = (name: string, version: string | undefined) =>
    ask(
      version === undefined ? name : `${name}?versionId=${encodeURIComponent(version)}`,
      { method: "DELETE" },
      [200, 204]
    )

  return {
    url: base,
    put: Effect.fnUntraced(function* (name, bytes) {
      const body = bytes as Uint8Array<ArrayBuffer>
      // With this, the store refuses a body that changed on the way.
      const digest = new Uint8Array(yield* Effect.promise(() => crypto.subtle.digest("SHA-256", body)))
      const hex = Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("")
      yield* ask(name, { method: "PUT", body, headers: { "x-amz-content-sha256": hex } }, [200])
    }),
    range: (name, from, to) =>
      Effect.map(
        ask(name, { method: "GET", headers: { range: `bytes=${from}-${to - 1}` } }, [200, 206, 416]),
        ({ body }) => body
      ),
    // With versioning, a plain DELETE only hides an object. HEAD names the latest version, or the marker that hides it.
    remove: Effect.fnUntraced(function* (name) {
      for (let count = 0; count < maxVersions; count++) {
        // A key that may not list the bucket gets 403 for an object that is not there.
        const { status, version } = yield* ask(name, { method: "HEAD" }, [200, 206, 403, 404])
        if (version === undefined && count > 0) return true
        const deleted = yield* remove(name, version)
        if (version !== undefined) continue
        if (deleted.version === undefined) return status < 300
        yield* remove(name, deleted.version)
        return status === 403 ? yield* unavailable("it has versioning, so its key must be allowed to list it") : false
      }
      return yield* unavailable(`it still has ${name} after ${maxVersions} deletions`)
    })
  }
})

const noBucket = Effect.fail(
  storeError("Unavailable", "The call's audio is in a bucket, and this store was not given one")
)

export const absentBucket: Bucket = { url: "", put: () => noBucket, range: () => noBucket, remove: () => noBucket }
