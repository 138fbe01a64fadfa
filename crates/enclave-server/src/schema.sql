-- alarms_seen is the highest id that an alarm had when the device last sent something new.
CREATE TABLE devices (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    alarms_seen INTEGER NOT NULL DEFAULT 0
);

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
-- imported and exported are in kW s, over the `timed` readings whose length is known.
CREATE TABLE rollups (
    id INTEGER PRIMARY KEY,
    count INTEGER NOT NULL,
    timed INTEGER NOT NULL,
    imported REAL NOT NULL,
    exported REAL NOT NULL,
    power_count INTEGER NOT NULL,
    power_sum REAL NOT NULL,
    power_min REAL,
    power_max REAL,
    impedance_count INTEGER NOT NULL,
    impedance_sum REAL NOT NULL,
    impedance_min REAL,
    impedance_max REAL,
    tension_count INTEGER NOT NULL,
    tension_sum REAL NOT NULL,
    tension_min REAL,
    tension_max REAL
);

CREATE TABLE alarms (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    metric TEXT NOT NULL,
    threshold REAL NOT NULL,
    direction TEXT NOT NULL,
    UNIQUE (metric, threshold, direction)
);

-- reading is an id of metrics. The alarm is copied, since its crossings outlive it.
CREATE TABLE crossings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    reading INTEGER NOT NULL,
    metric TEXT NOT NULL,
    threshold REAL NOT NULL,
    direction TEXT NOT NULL,
    value REAL NOT NULL,
    UNIQUE (reading, metric, threshold, direction)
);
