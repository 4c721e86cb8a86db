/**
 * @typedef {object} Person
 * @property {string} id
 * @property {string} name
 * @property {string | null} [avatar]
 *
 * @typedef {"low" | "mid" | "top"} Tier
 * @typedef {"fullscreen" | "banner" | "combo"} Lane
 * @typedef {"svga" | "lottie" | "vap" | "svg"} Format
 *
 * @typedef {object} GiftEvent An event of the socket.
 * @property {string} id
 * @property {Lane} lane
 * @property {Tier} tier
 * @property {string} gift
 * @property {number} price
 * @property {number} quantity
 * @property {Person | null} sender
 * @property {string | null} combo_id
 * @property {number} combo_count
 * @property {boolean} [own] Sent from this page.
 *
 * @typedef {object} SummaryLine
 * @property {string} gift `*` stands for other gifts.
 * @property {number} quantity
 * @property {number} senders
 *
 * @typedef {object} Effect
 * @property {string} url
 * @property {Format} format
 * @property {string} sha256
 * @property {number} duration_ms
 *
 * @typedef {object} Gift An entry of the catalogue.
 * @property {string} id
 * @property {string} name
 * @property {number} price
 * @property {string} currency
 * @property {Lane} lane
 * @property {Tier} tier
 * @property {string | null} icon_url
 * @property {Effect | null} effect
 *
 * @typedef {object} RoomState
 * @property {string} id
 * @property {string} title
 * @property {string} streamer
 * @property {boolean} paused
 * @property {"platform" | "staff" | "load" | null} paused_by
 * @property {boolean} reduced_effects
 * @property {"normal" | "light" | "heavy"} level
 * @property {string} catalogue_version
 * @property {number} most_per_send
 * @property {number} sends_per_minute
 *
 * @typedef {"hour" | "day" | "week" | "all"} Period
 * @typedef {{user: string, name: string, amount: number}} Rank
 *
 * @typedef {object} Battle
 * @property {string} id
 * @property {"running" | "counting" | "finished"} status
 * @property {{room: string, score: number}[]} sides
 * @property {string[]} titles
 * @property {string | null} winner
 * @property {number} ends_in_ms
 *
 * @typedef {Person & {watch_only: boolean, expires_in: number}} Viewer
 *
 * @typedef {object} Order
 * @property {string} id
 * @property {string} status
 * @property {number} amount
 * @property {number} balance
 *
 * @typedef {{epoch: string, offset: string}} Place
 * @typedef {{viewers: number, heat: number}} Audience
 * @typedef {{type: "hello", room: RoomState, viewer: Viewer | null, telemetry: boolean}} Greeting
 * @typedef {{type: "gifts", events: GiftEvent[], summary: SummaryLine[]}} Gifts
 * @typedef {(Greeting & Place & Audience)
 *   | (Gifts & Place)
 *   | {type: "room", room: RoomState}
 *   | ({type: "audience"} & Audience)
 *   | {type: "leaderboard", period: Period, top: Rank[]}
 *   | {type: "battle", battle: Battle | null}
 *   | {type: "balance", balances: Record<string, number>}
 *   | {type: "refreshed", viewer: Viewer}} Frame
 *
 * @typedef {"busy" | "overflow" | "expired" | "cleared" | "hidden"} DropReason
 * @typedef {{lane: "fullscreen", event: GiftEvent, waited_ms: number}
 *   | {lane: "banner", slot: number, events: GiftEvent[]}
 *   | {lane: "combo", slot: number, event: GiftEvent, count: number}
 *   | {lane: "summary", lines: SummaryLine[]}} View
 * @typedef {({do: "show", id: number} & View)
 *   | {do: "count", id: number, count: number}
 *   | {do: "hide", id: number}
 *   | {do: "drop", event: GiftEvent, reason: DropReason}} Command What the scheduler asks for.
 *
 * @typedef {object} Clock
 * @property {() => number} now Milliseconds that never go back.
 * @property {(ms: number, then: () => void) => () => void} after Returns what cancels it.
 *
 * @typedef {"full" | "lite" | "still"} Motion
 */
export {};
