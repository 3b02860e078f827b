// Burns CPU and memory under @pyroscope/nodejs until it is killed: busy.js URL TOKEN.
const Pyroscope = require("@pyroscope/nodejs");

const [serverAddress, authToken] = process.argv.slice(2);
const kept = [];

function hotFunction() {
  let total = 0;
  for (let number = 0; number < 5e6; number++) total += Math.sqrt(number);
  return total;
}

function allocate() {
  kept.push(Array.from({ length: 20000 }, (_, number) => ({ number })));
  if (kept.length > 20) kept.shift();
}

Pyroscope.init({
  appName: "busy.node",
  serverAddress: `${serverAddress}/`, // with the slash, it asks for //ingest
  authToken,
  tags: { region: "north" },
  flushIntervalMs: 1000,
  wall: { samplingDurationMs: 1000 },
});
Pyroscope.start();
setInterval(() => Pyroscope.wrapWithLabels({ endpoint: "checkout" }, hotFunction), 1);
setInterval(allocate, 100);
