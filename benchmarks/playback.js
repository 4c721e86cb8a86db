/** Runs in the page: the instruments, and the client that giftroom's is compared with. */

/** Reports each second, since a page that is swamped may never answer a question. */
function countFrames() {
  let [last, reportedAt, gaps] = [performance.now(), performance.now(), []];
  const onFrame = () => {
    const now = performance.now();
    gaps.push(Math.round(now - last));
    last = now;
    if (now - reportedAt >= 1000) {
      window.report({ gaps });
      [reportedAt, gaps] = [now, []];
    }
    requestAnimationFrame(onFrame);
  };
  requestAnimationFrame(onFrame);
}

/** Reads the DOM, not the scheduler: a top-tier gift counts once its name has been up for 1 s. */
function watchTopTier(root) {
  const addedAt = new WeakMap();
  new MutationObserver((changes) => {
    for (const { addedNodes, removedNodes } of changes) {
      for (const node of addedNodes) {
        addedAt.set(node, performance.now());
        if (node.className === "fallback") window.report({ fallbacks: 1 });
      }
      for (const node of removedNodes) {
        if (!node.matches?.(".top, .play") || performance.now() - addedAt.get(node) < 1000)
          continue;
        const counts = [...node.querySelectorAll(".count")];
        const seen = [...node.querySelectorAll(".name")].map((name, index) => [
          name.textContent,
          Number(counts[index].textContent.slice(1)),
        ]);
        window.report({ seen });
      }
    }
  }).observe(root, { childList: true, subtree: true });
}

/** The same views and players, with no scheduler: everything is shown as it arrives. */
async function playOnArrival({ server, socketUrl, token, gifts }) {
  const client = `${server}/static/giftroom`;
  const { Stage } = await import(`${client}/stage/stage.js`);
  const { wordsFor } = await import(`${client}/words.js`);
  const { browserClock: clock } = await import(`${client}/time.js`);
  const { Effects } = await import(`${client}/effects/effects.js`);
  const effects = {
    play(...play) {
      const own = new Effects({ clock, budgetBytes: 1e8, onOutcome() {} });
      const stop = own.play(...play);
      return () => [stop(), own.close()];
    },
  };
  const find = (id) => gifts.find((gift) => gift.id === id);
  const parent = document.getElementById("stage");
  const words = wordsFor("en");
  const stage = new Stage({
    parent,
    words,
    effects,
    panels: [],
    motion: "full",
    find,
    onBegin() {},
    onFail() {},
  });
  const socket = new WebSocket(socketUrl, ["giftroom.v1", `bearer.${token}`]);
  let lastId = 0;
  socket.onmessage = ({ data }) => {
    for (const event of JSON.parse(data).events ?? []) {
      const id = ++lastId;
      const { lane, combo_count: count } = event;
      const slot = id % (lane === "combo" ? 4 : 5);
      stage.run({ do: "show", id, lane, slot, event, events: [event], count });
      setTimeout(() => stage.run({ do: "hide", id }), find(event.gift).effect?.duration_ms ?? 3000);
    }
  };
  await new Promise((resolve) => socket.addEventListener("message", resolve, { once: true }));
}

Object.assign(window, { countFrames, watchTopTier, playOnArrival });
