import { joinRoom } from "./giftroom.js";

const stage = document.body;
const query = new URLSearchParams(location.search);
const language = query.get("lang") ?? navigator.language;
const periods = /** @type {const} */ (["hour", "day", "week", "all"]);
const leaderboard = periods.find((period) => period === (query.get("board") ?? "day")) ?? null;
// The stream's audience sees this, so the settings of the streamer's computer do not count.
const motion = "full";
joinRoom({
  room: stage.dataset.room ?? "",
  token: location.hash.slice(1),
  stage,
  language,
  motion,
  leaderboard,
});
// Pasting a new address changes only the fragment, which loads nothing.
window.addEventListener("hashchange", () => location.reload());
