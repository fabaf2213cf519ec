import { HttpServerResponse } from "effect/http"

export const refuse = (status: number, why: string) => HttpServerResponse.text(`${why}\n`, { status })
