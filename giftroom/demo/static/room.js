/** @import {Gift, Period} from "/static/giftroom/types.js" */
import { joinRoom } from "/static/giftroom/giftroom.js";

const STATUS_WORDS = { live: "LIVE", closed: "Offline" };
const NOTICE_MS = 2500;
const RANK_EVERY_MS = 1500;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const roomChoice = /** @type {HTMLSelectElement} */ (byId("room"));
const stormButton = /** @type {HTMLButtonElement} */ (byId("storm"));
const periodChoice = /** @type {HTMLSelectElement} */ (byId("period"));
const battleButton = /** @type {HTMLButtonElement} */ (byId("battle"));
const period = () => /** @type {Period} */ (periodChoice.value);
const tile = /** @type {HTMLTemplateElement} */ (byId("tile"));

/** @param {string} path */
async function post(path) {
  const response = await fetch(`/api/v1/demo/${path}`, { method: "POST" });
  if (!response.ok) throw new Error(`${path} answered ${response.status}`);
  return response.json();
}

/** A platform would ask its own server for a token here. */
const visitor = post("visitors");
let room = join();
/** @type {Gift[]} */
let offered = [];
let noticeTimer = 0;

function join() {
  const joined = joinRoom({
    room: roomChoice.value,
    token: async () => (await visitor).token,
    stage: byId("stage"),
    language: navigator.language,
    leaderboard: period(),
  });
  joined.addEventListener("change", draw);
  joined.addEventListener("refused", (event) => {
    notify(/** @type {CustomEvent} */ (event).detail.message);
  });
  return joined;
}

function draw() {
  const status = byId("status");
  status.dataset.status = room.status;
  status.textContent = Reflect.get(STATUS_WORDS, room.status) ?? "Connecting…";
  if (room.state?.paused) status.textContent = "Gifts paused";
  byId("state").textContent = room.notice;
  byId("viewers").textContent = `${room.viewers.toLocaleString("en")} watching`;
  byId("balance").textContent = room.balance()?.toLocaleString("en") ?? "…";
  byId("name").textContent = room.viewer?.name ?? "";
  battleButton.disabled = Boolean(room.battle && room.battle.status !== "finished");
  if (offered !== room.gifts && room.gifts.length) {
    offered = room.gifts;
    byId("gifts").replaceChildren(...offered.map(tileOf));
  }
  for (const button of byId("gifts").querySelectorAll("button")) {
    button.disabled = !room.state || room.state.paused;
  }
}

/** @param {Gift} gift */
function tileOf(gift) {
  const button = /** @type {HTMLElement} */ (tile.content.firstElementChild?.cloneNode(true));
  const [icon, name, price] = button.children;
  button.dataset.tier = gift.tier;
  if (gift.icon_url) icon?.setAttribute("src", gift.icon_url);
  name?.append(gift.name);
  price?.append(gift.price.toLocaleString("en"));
  button.addEventListener("click", () => room.send(gift.id));
  return button;
}

/** @param {string} message */
function notify(message) {
  byId("notice").textContent = message;
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => byId("notice").replaceChildren(), NOTICE_MS);
}

roomChoice.addEventListener("change", () => {
  room.leave();
  room = join();
});

async function showRank() {
  if (document.hidden) return;
  const board = await room.fetchLeaderboard(period(), 1).catch(() => null);
  byId("rank").textContent = board?.me ? `You: #${board.me.rank}` : "";
}

setInterval(showRank, RANK_EVERY_MS);
periodChoice.addEventListener("change", () => room.showLeaderboard(period()));
battleButton.addEventListener("click", () => {
  post("battles").catch(() => notify("The battle could not be started."));
});

stormButton.addEventListener("click", async () => {
  stormButton.disabled = true;
  const storm = await post(`rooms/${roomChoice.value}/storms`).catch(() => null);
  if (!storm) notify("The storm could not be started.");
  setTimeout(() => stormButton.removeAttribute("disabled"), 1000 * (storm?.seconds ?? 0));
});

byId("overlay").addEventListener("click", async () => {
  window.open((await post(`rooms/${roomChoice.value}/overlay`)).url);
});
