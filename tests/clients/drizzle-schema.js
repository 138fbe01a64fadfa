// Its second version changes a column, for which Drizzle rebuilds the table.
import { integer, sqliteTable, text } from "drizzle-orm/sqlite-core";

export const authors = sqliteTable("authors", {
  id: integer().primaryKey(),
  name: process.env.SCHEMA_VERSION === "1" ? text() : text().notNull().default("?"),
});

export const books = sqliteTable("books", {
  id: integer().primaryKey(),
  author: integer().references(() => authors.id, { onDelete: "cascade" }),
});
