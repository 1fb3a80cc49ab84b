import { expect, test } from "vitest";
import { startShannon } from "./shannon-mock.mjs";
import { createSupportDesk } from "./support-desk.js";

test.concurrent.for(["A1001", "A1002"])("refunds %s with the ticket that was created", async (orderId) => {
  await using shannon = await startShannon(new URL("refund.yaml", import.meta.url));
  const desk = createSupportDesk({ baseURL: shannon.openaiUrl, apiKey: shannon.apiKey });

  const answer = await desk.runAgent(`Please refund order ${orderId}.`);

  expect(desk.refunds).toEqual(desk.tickets);
  expect(answer).toBe(`Refunded ${orderId} under ticket ${desk.tickets[0]}.`);
});
