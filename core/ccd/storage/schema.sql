-- Ids of images and concepts count from 0 without gaps, so that they index arrays.

CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL  -- JSON
);

CREATE TABLE images (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL,  -- below the source folder, with forward slashes
    alias TEXT NOT NULL,  -- an id that says nothing, never changes, and is the same in every copy of the project
    split TEXT NOT NULL CHECK (split IN ('train', 'valid', 'test')),
    patient TEXT,  -- from its DICOM header. This and the other keys of patients, studies and series are salted hashes
    study TEXT,
    listed_at INTEGER,  -- its place in the organisers' list of ids
    has_label_row INTEGER NOT NULL,
    size INTEGER NOT NULL,
    modified_ns INTEGER NOT NULL,
    digest TEXT,  -- of its content when it was last readable
    problem TEXT,  -- why it cannot be read
    is_dicom INTEGER NOT NULL,
    changed_at INTEGER,  -- the logical time at which its content was found to have changed
    series TEXT,
    table_patient TEXT,  -- from a table
    table_study TEXT,
    path_patient TEXT,  -- from its folders or its name
    path_study TEXT,
    split_source TEXT NOT NULL DEFAULT 'kept',  -- see SplitSource in domain/hold_out.py
    fingerprint BLOB,  -- of its picture; see imaging/fingerprint.py
    label_scope INTEGER REFERENCES label_scopes  -- NULL if its row speaks of every concept
);
CREATE INDEX unreadable_images ON images (id) WHERE problem IS NOT NULL;
CREATE INDEX changed_images ON images (id) WHERE changed_at IS NOT NULL;

CREATE TABLE concepts (
    id INTEGER PRIMARY KEY,
    code TEXT NOT NULL,
    name TEXT NOT NULL,
    synonyms TEXT NOT NULL DEFAULT '',  -- one a line
    definition TEXT NOT NULL DEFAULT '',
    is_umls INTEGER NOT NULL DEFAULT 0,
    merged_into INTEGER REFERENCES concepts,
    merged_at INTEGER,  -- a logical time
    created_at INTEGER NOT NULL DEFAULT 0  -- a logical time
);

-- Every code that a concept has had, in upper case.
CREATE TABLE concept_keys (
    key TEXT PRIMARY KEY,
    concept INTEGER NOT NULL REFERENCES concepts
) WITHOUT ROWID;

-- Rows of label files that named no image.
CREATE TABLE unmatched (
    file TEXT NOT NULL,
    line INTEGER NOT NULL,
    name TEXT NOT NULL
);

-- Imported labels, as their files gave them. Neither reviewing nor merging concepts changes them.
CREATE TABLE labels (
    image INTEGER NOT NULL REFERENCES images,
    concept INTEGER NOT NULL REFERENCES concepts,
    unsure INTEGER NOT NULL DEFAULT 0,  -- 0 for present, 1 for unsure, and 2 for a concept that its list does not speak of
    PRIMARY KEY (image, concept)
) WITHOUT ROWID;

-- The concepts that a table with a column for each speaks of.
CREATE TABLE label_scopes (
    id INTEGER PRIMARY KEY,
    concepts TEXT NOT NULL UNIQUE  -- JSON, ascending
);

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
    logical_time INTEGER NOT NULL,  -- microseconds, but always after every edit that its copy knew, whatever the clock says
    run TEXT,  -- whose suggestions were on screen
    kind TEXT NOT NULL CHECK (kind IN ('single', 'bulk', 'unseen')),
    blind INTEGER NOT NULL,
    undos INTEGER NOT NULL  -- how often it was undone or redone: odd means undone, and in a merge the higher wins
);
CREATE INDEX edits_by_time ON edits (logical_time);

-- What each edit said of each image. Concept -1 is the image as a whole: present for confirmed, undecided for reopened.
CREATE TABLE decisions (
    image INTEGER NOT NULL REFERENCES images,
    edit INTEGER NOT NULL REFERENCES edits,
    concept INTEGER NOT NULL,
    state TEXT NOT NULL CHECK (state IN ('present', 'absent', 'unsure', 'undecided')),
    score REAL,
    suggested INTEGER NOT NULL,
    saw TEXT,  -- JSON: by other reader, the logical time of their latest edit that was visible on this image. NULL if none was
    marks TEXT,  -- JSON: all the points and boxes of a concept that is present; see domain/marks.py
    PRIMARY KEY (image, edit, concept)
) WITHOUT ROWID;
CREATE INDEX decisions_by_edit ON decisions (edit);

-- What the log comes to, by the rules of domain/opinions.py. It is written in the same transaction.
CREATE TABLE current_decisions (
    image INTEGER NOT NULL,
    concept INTEGER NOT NULL,
    state TEXT NOT NULL,
    edit INTEGER NOT NULL,
    score REAL,
    suggested INTEGER NOT NULL,
    saw_others INTEGER NOT NULL,
    disputed INTEGER NOT NULL,
    marks TEXT,
    PRIMARY KEY (image, concept)
) WITHOUT ROWID;
