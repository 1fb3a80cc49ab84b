import { expect, test } from "vitest";
import { startShannon } from "./shannon-mock.mjs";
import { createSupportDesk } from "./support-desk.js";

test("a cancellation issues no refund", async () => {
  await using shannon = await startShannon(new URL("refund.yaml", import.meta.url));
  const desk = createSupportDesk({ baseURL: shannon.openaiUrl, apiKey: shannon.apiKey });
  const controller = new AbortController();

  const answer = desk.runAgent("Please refund order A2002.", { signal: controller.signal });
  const held = await shannon.waitForHold("deciding");
  controller.abort();

  await Promise.all([expect(answer).rejects.toThrow("aborted"), held.release()]);
  expect(desk.refunds).toEqual([]);
});
