import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { rehearse } from "./rehearsal.js";

const published = new URL("../../playback/static/giftroom/scenarios.json", import.meta.url);
const { gifts, duration_ms, scenarios } = JSON.parse(readFileSync(published, "utf8"));

function eventOf({ id, gift, quantity = 1, sender = id, ...rest }) {
  const defaults = { combo_id: null, combo_count: quantity, sender: { id: sender, name: sender } };
  return { id, gift, quantity, ...gifts[gift], ...defaults, ...rest };
}

function brief({ event, events, waited_ms: _, ...command }) {
  const named = events ?? (event && [event]);
  return named ? { ...command, events: named.map(({ id }) => id) } : command;
}

for (const { name, inputs, commands } of scenarios) {
  test(name, () => {
    const full = inputs.map((input) => ({ ...input, events: input.events?.map(eventOf) }));
    assert.deepEqual(rehearse(full, duration_ms).map(brief), commands);
  });
}
