"""A small web application that keeps notes in SQLite. It knows nothing of Standby.

Usage: python3 notes.py PORT DATABASE
"""

import json
import sqlite3
import sys
from contextlib import closing
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MAX_NOTE_BYTES = 1 << 20


def connect() -> closing[sqlite3.Connection]:
    return closing(sqlite3.connect(sys.argv[2], timeout=30))


class Notes(BaseHTTPRequestHandler):
    """GET lists the notes, POST adds its body as one, and DELETE /ID removes one."""

    protocol_version = "HTTP/1.1"

    def do_GET(self) -> None:
        with connect() as db:
            rows = db.execute("SELECT id, text FROM notes ORDER BY id").fetchall()
        self.answer(HTTPStatus.OK, [{"id": number, "text": text} for number, text in rows])

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > MAX_NOTE_BYTES:
            self.send_error(HTTPStatus.BAD_REQUEST, "send a Content-Length of up to 1 MiB")
            return
        try:
            text = self.rfile.read(int(length)).decode()
        except UnicodeDecodeError:
            self.send_error(HTTPStatus.BAD_REQUEST, "send UTF-8")
            return
        self.change("INSERT INTO notes (text) VALUES (?) RETURNING id", text)

    def do_DELETE(self) -> None:
        self.change("DELETE FROM notes WHERE id = ? RETURNING id", self.path.removeprefix("/"))

    def change(self, statement: str, value: str) -> None:
        try:
            with connect() as db, db:
                changed = db.execute(statement, [value]).fetchall()
        except sqlite3.OperationalError as error:
            self.answer(HTTPStatus.INSUFFICIENT_STORAGE, {"error": str(error)})
            return
        if changed:
            self.answer(HTTPStatus.OK, {"id": changed[0][0]})
        else:
            self.answer(HTTPStatus.NOT_FOUND, {"error": "there is no such note"})

    def answer(self, status: HTTPStatus, value: object) -> None:
        body = json.dumps(value).encode() + b"\n"
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    with connect() as db:
        db.execute("CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, text TEXT NOT NULL)")
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Notes).serve_forever()


if __name__ == "__main__":
    main()
