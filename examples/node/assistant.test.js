import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { askAssistant } from "./assistant.js";
import { startShannon } from "./shannon-mock.mjs";

const askMock = (shannon, question, options) =>
  askAssistant(question, { baseURL: shannon.openaiUrl, apiKey: shannon.apiKey, ...options });

describe("the assistant", { concurrency: true }, () => {
  test("retries an overloaded service", async () => {
    await using shannon = await startShannon({ attempts: [{ error: "overloaded" }, "Fine."] });

    assert.equal(await askMock(shannon, "Hi"), "Fine.");
    assert.deepEqual((await shannon.getRequests()).map(({ status }) => status), [503, 200]);
  });

  test("sends back what its tool returned", async () => {
    const turns = [{ reply: { call: "get_weather", args: { city: "Lima" } } }, { reply: { echo: "output" } }];
    await using shannon = await startShannon({ turns });

    assert.equal(await askMock(shannon, "Weather?"), "21 °C in Lima");
  });

  test("runs out of credit, and works again after a top-up", async () => {
    await using shannon = await startShannon({ reply: "Thanks." });
    await shannon.account({ quota: 0, credit: 0 });
    await assert.rejects(askMock(shannon, "Hi"), { code: "insufficient_quota" });

    await shannon.account({ credit: 1 });
    assert.equal(await askMock(shannon, "Hi"), "Thanks.");
    assert.ok((await shannon.account()).credit < 1);
  });

  test("hits the flood limit, and recovers a minute later", async () => {
    await using shannon = await startShannon({ reply: "Hello." });
    await shannon.account({ floodLimit: 1 });
    await askMock(shannon, "Hi");
    await assert.rejects(askMock(shannon, "Hi", { maxRetries: 0 }), { code: "rate_limit_exceeded" });

    await shannon.clock.advance(60);
    assert.equal(await askMock(shannon, "Hi"), "Hello.");
  });

  for (const [drop, cause] of [["abort", "UND_ERR_SOCKET"], ["reset", "ECONNRESET"]]) {
    test(`shows the text that came before a connection ${drop}, then fails`, async () => {
      await using shannon = await startShannon({ reply: ["Half", { hold: "shown" }, { drop }] });
      const firstText = Promise.withResolvers();

      const answer = askMock(shannon, "Hi", { onText: firstText.resolve });
      const failure = assert.rejects(answer, (error) => getRootCause(error).code === cause);
      assert.equal(await firstText.promise, "Half");
      await (await shannon.waitForHold("shown")).release();
      await failure;
    });
  }
});

const getRootCause = (error) => (error.cause ? getRootCause(error.cause) : error);
