// Loaded into child Node processes. It sends clients that ignore the proxy variables to the mock too.
const { Socket } = require("node:net");

const [port, ...hosts] = (process.env.SHANNON_MOCK_REDIRECT || "").split(" ");
const mockAddress = { host: "127.0.0.1", port: Number(port) };
const isIntercepted = (host) => typeof host === "string" && hosts.includes(host.toLowerCase().replace(/\.$/, ""));
const { connect } = Socket.prototype;

Socket.prototype.connect = function (...args) {
  // net.connect() passes its arguments as one array.
  const list = Array.isArray(args[0]) ? args[0] : args;
  if (isIntercepted(list[0]?.host)) list[0] = { ...list[0], ...mockAddress };
  else if (isIntercepted(list[1])) list.splice(0, 2, mockAddress);
  return connect.apply(this, args);
};
