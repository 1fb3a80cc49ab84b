// Run by test_node_helper.py, in a directory that has the helper.
import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { test } from "node:test";
import { startShannon } from "./shannon-mock.mjs";

function sendRequest(shannon, { baseUrl = shannon.openaiUrl, stream = false } = {}) {
  const body = JSON.stringify({ model: "shannon-3", stream, messages: [{ role: "user", content: "Hi" }] });
  return fetch(`${baseUrl}/chat/completions`, { method: "POST", body, headers: { "x-api-key": shannon.apiKey } });
}

async function getContent(shannon, options) {
  const response = await sendRequest(shannon, options);
  return (await response.json()).choices[0].message.content;
}

test("accounts are isolated", async () => {
  await using first = await startShannon({ sequence: ["One", "Two"] });
  await using second = await startShannon({ sequence: ["One"] });
  assert.deepEqual([await getContent(first), await getContent(second), await getContent(first)], ["One", "One", "Two"]);
  assert.equal((await first.getRequests()).length, 2);
});

test("an unplayed entry fails with its file and line", async () => {
  writeFileSync("two.yaml", "sequence:\n  - One\n  - Two\n");
  const shannon = await startShannon(new URL("two.yaml", import.meta.url));
  await getContent(shannon);
  assert.deepEqual(await shannon.getUnplayed(), ["two.yaml:3"]);
  await shannon.reply("Replaced");
  await assert.rejects(shannon.stop(), /never played:\ntwo\.yaml:3\n.*partial: true/);
});

test("partial and built-in scenarios, and a finished one that was reset, are exempt", async () => {
  await using shannon = await startShannon({ sequence: ["One"] }, { partial: true });
  await shannon.use("tool-call");
  await shannon.use({ sequence: ["Two"] });
  assert.equal(await getContent(shannon), "Two");
  await shannon.reset();
  assert.deepEqual(await shannon.getRequests(), []);
});

test("a mock_error fails unless it is taken", async () => {
  const shannon = await startShannon({ rules: [{ when: { user: "Bye" }, reply: "Bye" }] });
  await sendRequest(shannon);
  assert.equal((await shannon.takeMistakes()).length, 1);
  assert.deepEqual(await shannon.takeMistakes(), []);
  await sendRequest(shannon);
  await assert.rejects(shannon.stop(), /returned a mock_error/);
});

test("a hold is continued and released", async () => {
  await using shannon = await startShannon({ reply: ["Half", { hold: "middle" }, " done."] });
  await assert.rejects(shannon.waitForHold("middle", { timeout: 10 }), /middle/);
  await assert.rejects(shannon.waitForRequests(1, { timeout: 10 }), /request/);
  const content = getContent(shannon);
  const held = await shannon.waitForHold("middle");
  assert.equal(held.request.prompt, "Hi");
  assert.equal((await shannon.waitForRequests(1))[0].outcome, "open");
  await held.send(" and");
  await held.release();
  assert.equal(await content, "Half and done.");
});

test("disposal ends a held request", async () => {
  const shannon = await startShannon({ reply: { hold: "start" } });
  const response = sendRequest(shannon);
  await shannon.waitForHold();
  await shannon.stop();
  assert.equal((await response).ok, false);
});

test("faults, limits and the clock apply to the account", async () => {
  await using shannon = await startShannon({ reply: "Fine." });
  await shannon.injectFault("overloaded", { request: 2 });
  assert.equal((await shannon.account({ floodLimit: 2 })).floodLimit, 2);
  for (const expectedStatus of [200, 503, 429]) assert.equal((await sendRequest(shannon)).status, expectedStatus);
  await shannon.clock.advance(60);
  await shannon.injectFault("overloaded", { times: "always" });
  for (const expectedStatus of [503, 503]) assert.equal((await sendRequest(shannon)).status, expectedStatus);
});

test("an invalid scenario is rejected with its cause", async () => {
  await assert.rejects(startShannon("helo"), /did you mean 'hello'/);
  await assert.rejects(startShannon({ reply: () => "Hi" }), /reply is a function/);
  await assert.rejects(startShannon("missing.yaml"), { code: "ENOENT" });
});

test("a hard-coded host is intercepted", async () => {
  await using shannon = await startShannon({ reply: "Intercepted" });
  assert.equal(await getContent(shannon, { baseUrl: "https://provider.test/v1" }), "Intercepted");
});
