// The guide's way to name the actor.
const assert = require("node:assert/strict");
const { Pool } = require("pg");

async function withActor(pool, actor, context, work) {
  const client = await pool.connect();
  try {
    await client.query("BEGIN");
    await client.query(
      "SELECT set_config('relata.actor', $1, true), set_config('relata.context', $2, true)",
      [actor, JSON.stringify(context)],
    );
    const result = await work(client);
    await client.query("COMMIT");
    return result;
  } catch (error) {
    await client.query("ROLLBACK");
    throw error;
  } finally {
    client.release();
  }
}

// Every request gets the same connection, so anything left on it would show.
async function main() {
  const pool = new Pool({ max: 1 });
  const edit = (words) => (client) =>
    client.query("UPDATE posts SET words = $1 WHERE id = 1", [words]);

  await withActor(pool, "ada o'neil", { path: "/edit" }, edit(1));
  await assert.rejects(withActor(pool, "bo", {}, edit("many")));
  await edit(2)(pool);
  await pool.end();
}

main();
