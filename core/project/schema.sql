-- Ids of images and concepts count from 0 without gaps, so that they index arrays.

CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL  -- JSON
);

CREATE TABLE images (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL UNIQUE,  -- below the source folder, with forward slashes
    split TEXT NOT NULL CHECK (split IN ('train', 'valid', 'test')),
    patient TEXT,
    study TEXT,
    listed_at INTEGER,  -- its place in the organisers' list of ids
    has_label_row INTEGER NOT NULL,
    size INTEGER NOT NULL,
    modified_ns INTEGER NOT NULL,
    digest TEXT,
    problem TEXT  -- why it cannot be read
);

CREATE TABLE concepts (
    id INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    code TEXT NOT NULL,
    name TEXT NOT NULL
);

-- Imported labels. Reviewing never changes them.
CREATE TABLE labels (
    image INTEGER NOT NULL REFERENCES images,
    concept INTEGER NOT NULL REFERENCES concepts,
    PRIMARY KEY (image, concept)
) WITHOUT ROWID;

CREATE TABLE runs (
    id TEXT PRIMARY KEY,  -- also its folder under runs/
    record TEXT NOT NULL  -- JSON
);

CREATE TABLE thresholds (
    run TEXT NOT NULL REFERENCES runs,
    name TEXT NOT NULL,  -- empty for the set in use
    value TEXT NOT NULL,  -- JSON
    PRIMARY KEY (run, name)
);

-- A log that only grows. Undo marks an edit, which uncovers the decision before it with its own reader and time.
CREATE TABLE edits (
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE,  -- the same in every copy of the project
    reader TEXT NOT NULL,
    made_at TEXT NOT NULL,
    run TEXT REFERENCES runs,  -- whose suggestions were on screen
    undone_at TEXT
);

CREATE TABLE decisions (
    image INTEGER NOT NULL REFERENCES images,
    concept INTEGER NOT NULL REFERENCES concepts,
    edit INTEGER NOT NULL REFERENCES edits,
    state TEXT NOT NULL CHECK (state IN ('present', 'absent', 'unsure', 'undecided')),
    score REAL,
    suggested INTEGER NOT NULL,
    PRIMARY KEY (image, concept, edit)
) WITHOUT ROWID;

CREATE TABLE confirmations (
    image INTEGER NOT NULL REFERENCES images,
    edit INTEGER NOT NULL REFERENCES edits,
    confirmed INTEGER NOT NULL,
    PRIMARY KEY (image, edit)
) WITHOUT ROWID;

-- Beside MAX(), SQLite takes the other columns from the row that holds the maximum.
CREATE VIEW standing_decisions AS
SELECT * FROM (
    SELECT image, concept, MAX(edit) AS edit, state, score, suggested, reader, made_at, run
    FROM decisions JOIN edits ON edits.id = edit WHERE undone_at IS NULL GROUP BY image, concept
) WHERE state != 'undecided';

CREATE VIEW standing_confirmations AS
SELECT * FROM (
    SELECT image, MAX(edit) AS edit, confirmed, reader, made_at, run
    FROM confirmations JOIN edits ON edits.id = edit WHERE undone_at IS NULL GROUP BY image
) WHERE confirmed;
