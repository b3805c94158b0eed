// Loaded before a server that would listen on every address: it listens on loopback instead, and says where.

import { Server } from "node:http";

const { listen } = Server.prototype;

Server.prototype.listen = function () {
  const say = () => console.log(JSON.stringify({ url: `http://127.0.0.1:${this.address().port}/mcp` }));
  return listen.call(this, 0, "127.0.0.1", say);
};
