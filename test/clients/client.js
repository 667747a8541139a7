// @ts-check
// node-postgres through the gateway. The PG* variables say where it is.
"use strict";

const { Client } = require("pg");

/** @returns {Promise<void>} */
async function main() {
  const client = new Client();
  await client.connect();
  for (const time of ["2020-06-01", "2022-06-01"]) {
    const { rows } = await client.query({
      name: "rate",
      text: "SELECT cents, valid_to FROM rate AS OF $1",
      values: [new Date(time)],
    });
    for (const { cents, valid_to: end } of rows) {
      console.log(
        `${cents} ${end === Infinity ? "open" : end.getUTCFullYear()}`,
      );
    }
  }
  const prepared = await client.query("SELECT FROM pg_prepared_statements");
  console.log(prepared.rowCount ? "prepared" : "not prepared");
  await client.end();
}

main();
