import { spawn } from "node:child_process"
import { AwsClient } from "aws4fetch"
import { Effect, Redacted, Schedule } from "effect"
import { closedUrl } from "../node/loopback.ts"
import { tempDirectory } from "./files.ts"

const [accessKeyId, secretAccessKey] = ["test", "a-secret-key"]
const client = new AwsClient({ accessKeyId, secretAccessKey, service: "s3", region: "us-east-1", retries: 0 })

const ask = (url, init) =>
  Effect.tryPromise(async () => {
    const response = await client.fetch(url, init)
    if (!response.ok) throw new Error(`${response.status} ${await response.text()}`)
    return response
  })

/** SeaweedFS on loopback, for the scope. `folder` gives an empty place in its one bucket. */
export const seaweed = Effect.gen(function* () {
  const directory = yield* tempDirectory
  const ports = []
  for (const part of ["s3", "master", "volume", "filer"]) {
    for (const kind of ["port", "port.grpc"]) ports.push([`${part}.${kind}`, new URL(yield* closedUrl).port])
  }
  const flags = [
    "dir=.",
    "ip=127.0.0.1",
    "ip.bind=127.0.0.1",
    "s3",
    "s3.port.iceberg=0",
    "master.telemetry=false",
    "master.volumeSizeLimitMB=64",
    "volume.max=100",
    "master.raftHashicorp",
    ...ports.map((pair) => pair.join("="))
  ]
  const env = { PATH: process.env.PATH, AWS_ACCESS_KEY_ID: accessKeyId, AWS_SECRET_ACCESS_KEY: secretAccessKey }
  yield* Effect.acquireRelease(
    Effect.sync(() =>
      spawn("weed", ["server", ...flags.map((flag) => `-${flag}`)], { cwd: directory, env, stdio: "ignore" })
    ),
    (child) => Effect.sync(() => child.kill("SIGKILL"))
  )
  const port = ports[0][1]
  const bucket = `http://127.0.0.1:${port}/calls`
  const patiently = Effect.retry({ times: 240, schedule: Schedule.spaced(250) })
  yield* patiently(ask(bucket, { method: "PUT" }))
  yield* patiently(ask(`${bucket}/first`, { method: "PUT", body: new Uint8Array(100_000) }))

  let count = 0
  const folder = () => {
    const prefix = `test${++count}`
    const objects = Effect.map(
      Effect.flatMap(ask(`${bucket}?list-type=2&prefix=${prefix}/`), (response) =>
        Effect.promise(() => response.text())
      ),
      (xml) =>
        [...xml.matchAll(/<Key>([^<]+)<\/Key>.*?<Size>(\d+)</g)].map(([, key, size]) => ({
          url: `${bucket}/${key}`,
          size: Number(size)
        }))
    )
    return {
      options: { url: `${bucket}/${prefix}`, accessKeyId, secretAccessKey: Redacted.make(secretAccessKey) },
      objects
    }
  }
  return { port, folder, ask }
})
