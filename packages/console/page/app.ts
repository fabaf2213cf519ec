import type { ServerInfo } from "../src/internal/routes.ts"
import { get, poll } from "./api.ts"
import { callPage } from "./call.ts"
import { makeCallsPage } from "./calls.ts"
import { fill, notice } from "./dom.ts"
import { makeOverviewPage } from "./overview.ts"
import { makeTalkPage } from "./talk.ts"

const main = document.querySelector("main") ?? document.body

const start = ({ voice }: ServerInfo) => {
  // Each is made once, so that a call goes on, and a form keeps the focus, while the URL changes.
  const pages = { calls: makeCallsPage(), overview: makeOverviewPage(), talk: voice && makeTalkPage(voice) }
  let leaving = new AbortController()
  if (voice === undefined) document.querySelector('header a[href="#/talk"]')?.remove()

  /** Says whether the page is another than before. */
  const route = () => {
    leaving.abort()
    leaving = new AbortController()
    const [, named, sessionId, query] = /^#\/(calls|overview)(?:\/([\w-]+))?(?:\?(.*))?$/.exec(location.hash) ?? []
    const view = (named ?? (voice ? "talk" : "calls")) as keyof typeof pages
    const page = sessionId === undefined ? pages[view] : undefined
    const element = page?.element ?? callPage(leaving.signal, sessionId ?? "")
    const isNew = !element.isConnected
    if (isNew) fill(main, element)
    page?.show(leaving.signal, new URLSearchParams(query))
    let title = sessionId
    for (const link of document.querySelectorAll("header a")) {
      link.ariaCurrent = link.getAttribute("href") === `#/${view}` ? "page" : null
      if (link.ariaCurrent) title ??= link.textContent ?? ""
    }
    document.title = `${title} · effect-duplex`
    return isNew
  }

  window.addEventListener("hashchange", () => route() && main.focus({ preventScroll: true }))
  route()
}

void poll(
  new AbortController().signal,
  async () => void start(await get<ServerInfo>("server")),
  (problem) => problem && fill(main, notice(problem.message, "bad"))
)
