import { joinRoom } from "./giftroom.js";

const stage = document.body;
const language = new URLSearchParams(location.search).get("lang") ?? navigator.language;
// The stream's audience sees this, so the settings of the streamer's computer do not count.
const motion = "full";
joinRoom({
  room: stage.dataset.room ?? "",
  token: location.hash.slice(1),
  stage,
  language,
  motion,
});
// Pasting a new address changes only the fragment, which loads nothing.
window.addEventListener("hashchange", () => location.reload());
