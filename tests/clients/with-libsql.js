// The same calls on a SQLite file and on Standby give the same answers.
import assert from "node:assert/strict";

import { createClient } from "@libsql/client";
import { connect } from "@tursodatabase/serverless";

const remote = { url: process.env.DATABASE_URL ?? "", authToken: process.env.DATABASE_TOKEN };

/** @param {import("@libsql/client").Client} db */
async function tour(db) {
  await db.executeMultiple("CREATE TABLE t (id INTEGER PRIMARY KEY, v BLOB UNIQUE); CREATE TABLE n (n INT)");
  const values = [null, 1.5, 1e19, "é'\"🔑", 2n ** 62n, new Uint8Array([0, 255])];
  const inserts = values.map((value) => ({ sql: "INSERT INTO t (v) VALUES (?)", args: [value] }));
  const written = await db.batch(inserts, "write");
  await assert.rejects(db.batch(["DELETE FROM t WHERE id = 1", inserts[1]], "write"), /SQLITE_CONSTRAINT/);

  const transaction = await db.transaction("write");
  await transaction.execute({ sql: "UPDATE t SET v = :v WHERE id = 1", args: { v: "kept" } });
  await transaction.batch(["SAVEPOINT s", "DELETE FROM t", "ROLLBACK TO s"]);
  const meanwhile = await db.execute("SELECT v FROM t WHERE id = 1");
  await transaction.commit();

  const [all] = await db.batch(["SELECT * FROM t ORDER BY id"], "read");
  const ids = written.map((it) => [it.rowsAffected, it.lastInsertRowid]);
  return { ids, meanwhile: meanwhile.rows, columns: all.columns, types: all.columnTypes, rows: all.rows };
}

const db = createClient({ ...remote, intMode: "bigint" });
const file = createClient({ url: `file:${process.argv[2]}/plain.db`, intMode: "bigint" });
assert.deepEqual(await tour(db), await tour(file));

const count = async () => {
  const transaction = await db.transaction("write");
  const { rows } = await transaction.execute("SELECT count(*) FROM n");
  await transaction.execute({ sql: "INSERT INTO n VALUES (?)", args: [rows[0][0]] });
  await transaction.commit();
};
await Promise.all(Array.from({ length: 15 }, count));

// This one reads through a cursor.
const sum = await connect(remote).prepare("SELECT sum(n) AS sum FROM n WHERE n >= ?");
assert.equal((await sum.get([0])).sum, 105);
