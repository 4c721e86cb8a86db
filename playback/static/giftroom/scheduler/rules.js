/** @import {DropReason, GiftEvent, View} from "../types.js" */

/**
 * What a lane may do.
 * @typedef {object} Screen
 * @property {(view: View) => number} show Returns the view's id.
 * @property {(id: number, count: number) => void} count
 * @property {(id: number) => void} hide
 * @property {(event: GiftEvent, reason: DropReason) => void} drop It joins the summary.
 */

/** A gift that was on screen for less than this has not been seen. */
export const SEEN_MS = 1200;

/** @param {GiftEvent} event */
export const mustShow = (event) => event.tier === "top" || event.own === true;

/** @param {GiftEvent} event */
export const worth = (event) => event.price * event.quantity;

/**
 * Nobody can tell anonymous senders apart, so each of their events stands alone.
 * @param {GiftEvent} event
 */
export const senderOf = (event) => event.sender?.id ?? `anonymous ${event.combo_id ?? event.id}`;

/**
 * Removes the items that match from a list, and returns them.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => boolean} matches
 */
export function takeOut(items, matches) {
  const taken = [];
  let kept = 0;
  for (const item of items) {
    if (matches(item)) taken.push(item);
    else items[kept++] = item;
  }
  items.length = kept;
  return taken;
}
