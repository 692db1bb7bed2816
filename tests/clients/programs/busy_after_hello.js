// Prints how many of 20 calls get through when the process is busy just after each TLS hello.
const https = require("https");
const { HttpsProxyAgent } = require("https-proxy-agent");

class BusyAgent extends HttpsProxyAgent {
  async connect(request, options) {
    const socket = await super.connect(request, options);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    return socket;
  }
}

function call() {
  const options = { method: "POST", agent: new BusyAgent(process.env.https_proxy) };
  return new Promise((resolve) => {
    const request = https.request("https://oauth2.googleapis.com/token", options);
    request.on("response", (reply) => resolve(reply.resume().statusCode === 200));
    request.on("error", () => resolve(false)).end();
  });
}

async function main() {
  let answered = 0;
  for (let tried = 0; tried < 20; tried++) answered += await call();
  console.log(answered);
}

main();
