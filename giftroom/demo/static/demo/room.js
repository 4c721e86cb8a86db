// The demo page: sends gifts through the REST API and shows what arrives on the socket.
const COMBO_IDLE_MS = 3000;
const FEED_LINES = 8;
const SEND_ATTEMPTS = 5;

const byId = (id) => document.getElementById(id);
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

const visitor = await (await fetch("/api/v1/demo/visitors", { method: "POST" })).json();
const authorization = { Authorization: `Bearer ${visitor.token}` };
const get = async (path) => (await fetch(`/api/v1/${path}`, { headers: authorization })).json();
const gifts = new Map((await get("gifts")).results.map((gift) => [gift.id, gift]));
const icon = (gift) => (gift?.icon_url ? element("img", { src: gift.icon_url, alt: "" }) : "");

let socket;
let combo = {};
let balance = (await get("wallet")).balances.diamond;

function showBalance(latest) {
  // Answers may overtake each other, and on this page the balance only falls.
  balance = Math.min(balance, latest);
  byId("balance").textContent = `${balance.toLocaleString("en")} diamonds`;
}

async function send(gift) {
  if (combo.gift !== gift.id || Date.now() - combo.at > COMBO_IDLE_MS) {
    combo = { gift: gift.id, id: crypto.randomUUID() };
  }
  combo.at = Date.now();
  const url = `/api/v1/rooms/${byId("room").value}/gifts`;
  const request = {
    method: "POST",
    headers: { ...authorization, "Idempotency-Key": crypto.randomUUID() },
    body: JSON.stringify({ gift: gift.id, quantity: 1, combo_id: combo.id, expected_price: gift.price }),
  };
  for (let attempt = 0; attempt < SEND_ATTEMPTS; attempt += 1) {
    const response = await fetch(url, request).catch(() => null);
    if (response && response.status < 500) {
      const answer = await response.json();
      if (response.ok) showBalance(answer.balance);
      byId("notice").textContent = response.ok ? `You are ${visitor.name}.` : answer.detail;
      return;
    }
    await pause(1000);
  }
  byId("notice").textContent = "The server does not answer.";
}

function showLine(who, giftId, count, tier, comboKey = "") {
  const gift = gifts.get(giftId);
  const text = element("span", {}, `${who} sent ${gift?.name ?? giftId}`);
  const line = element("li", { className: tier }, text, icon(gift), element("b", {}, `×${count}`));
  line.dataset.combo = comboKey;
  const feed = byId("feed");
  [...feed.children].find((earlier) => comboKey && earlier.dataset.combo === comboKey)?.remove();
  feed.append(line);
  if (feed.children.length > FEED_LINES) feed.firstElementChild.remove();
}

function spotlight(gift) {
  if (!gift?.icon_url || matchMedia("(prefers-reduced-motion: reduce)").matches) return;
  byId("spotlight").src = gift.icon_url;
  byId("spotlight").animate(
    { opacity: [0, 1, 1, 0], translate: ["-160px 200px", "0 0", "10px -10px", "220px -240px"] },
    1800,
  );
}

function play(frame) {
  for (const event of frame.events) {
    const comboKey = event.combo_id ? `${event.sender?.id} ${event.gift} ${event.combo_id}` : "";
    showLine(event.sender?.name ?? "Someone", event.gift, event.combo_count, event.tier, comboKey);
    if (event.lane === "fullscreen") spotlight(gifts.get(event.gift));
  }
  for (const line of frame.summary) {
    showLine(`${line.senders} more`, line.gift, line.quantity, "low", `summary ${line.gift}`);
  }
}

function showConnection(live) {
  byId("connection").textContent = live ? "● Live" : "Connecting…";
  byId("connection").classList.toggle("live", live);
}

function watch(resume = "") {
  const url = `${location.origin.replace("http", "ws")}/ws/v1/rooms/${byId("room").value}?${resume}`;
  const own = new WebSocket(url, ["giftroom.v1", `bearer.${visitor.token}`]);
  socket = own;
  own.onmessage = ({ data }) => {
    const frame = JSON.parse(data);
    if (frame.epoch) resume = new URLSearchParams({ epoch: frame.epoch, offset: frame.offset });
    if (frame.type === "hello") showConnection(true);
    if (frame.type === "gifts") play(frame);
  };
  own.onclose = async () => {
    if (socket === own) showConnection(false);
    await pause(1000 + Math.random() * 1000);
    if (socket === own) watch(resume);
  };
}

byId("room").onchange = () => {
  socket.close();
  showConnection(false);
  byId("feed").replaceChildren();
  watch();
};
for (const gift of gifts.values()) {
  const price = element("small", {}, gift.price.toLocaleString("en"));
  byId("gifts").append(element("button", { onclick: () => send(gift) }, icon(gift), gift.name, price));
}
byId("notice").textContent = `You are ${visitor.name}.`;
showBalance(balance);
watch();
