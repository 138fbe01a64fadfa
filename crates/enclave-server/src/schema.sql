CREATE TABLE devices (id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE);

-- id is device << 40 | timestamp, so a device's readings lie in order and need no index.
CREATE TABLE metrics (
    id INTEGER PRIMARY KEY,
    timestamp INTEGER NOT NULL,
    power REAL,
    impedance REAL,
    tension REAL,
    duration INTEGER,
    device INTEGER NOT NULL
);

-- Totals of a device's readings over fixed spans. id is device << 40 | level << 37 | start.
CREATE TABLE rollups (
    id INTEGER PRIMARY KEY,
    count INTEGER NOT NULL,
    power_count INTEGER NOT NULL,
    power_sum REAL NOT NULL,
    impedance_count INTEGER NOT NULL,
    impedance_sum REAL NOT NULL,
    tension_count INTEGER NOT NULL,
    tension_sum REAL NOT NULL
);

CREATE TABLE alarms (
    id INTEGER PRIMARY KEY,
    metric TEXT NOT NULL,
    threshold REAL NOT NULL,
    direction TEXT NOT NULL,
    UNIQUE (metric, threshold, direction)
);
