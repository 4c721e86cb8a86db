/** A clock that moves only when it is told to, and a scheduler that runs on it. */
import { Scheduler } from "../../playback/static/giftroom/scheduler/scheduler.js";

export class FakeClock {
  #now = 0;
  #timers = new Set();

  now() {
    return this.#now;
  }

  after(ms, run) {
    const timer = { at: this.#now + Math.max(Math.ceil(ms), 0), run };
    this.#timers.add(timer);
    return () => this.#timers.delete(timer);
  }

  get pending() {
    return this.#timers.size;
  }

  /** False if no timer is due by then. */
  #runNext(until) {
    const [next] = [...this.#timers].sort((one, other) => one.at - other.at);
    if (!next || next.at > until) return false;
    this.#timers.delete(next);
    this.#now = next.at;
    next.run();
    return true;
  }

  runUntil(until) {
    while (this.#runNext(until));
    if (until !== Infinity) this.#now = until;
  }

  /** Lets promises settle between timers. */
  async pass(ms) {
    const until = this.#now + ms;
    do await new Promise(setImmediate);
    while (this.#runNext(until));
    this.#now = until;
  }
}

/** Plays a scenario's inputs to the end, and returns each command with its time. */
export function rehearse(inputs, durationMs) {
  const clock = new FakeClock();
  const commands = [];
  const emit = (command) => commands.push({ at: clock.now(), ...command });
  const scheduler = new Scheduler({ clock, emit, durationOf: () => durationMs });
  for (const { at, events = [], summary, began, failed, hidden } of inputs) {
    clock.runUntil(at);
    if (began) scheduler.began(began);
    else if (failed) scheduler.failed(failed);
    else if (hidden === true) scheduler.suspend();
    else if (hidden === false) scheduler.resume();
    else scheduler.add(events, summary);
  }
  clock.runUntil(Infinity);
  return commands;
}
