package sqldb

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strconv"
	"strings"
	"time"

	"datastash/internal/format/schema"
)

// checkpointTable holds the state that must be committed together
// with rows.
const checkpointTable = "_datastash_progress"

// checkpointVersion is the format of its entries.
const checkpointVersion = "1"

// The kinds of entry.
const (
	entrySource         = "source"   // how far a source has been written
	entryIdempotencyKey = "once"     // an idempotency key that has been used, and its Digest
	entryTable          = "table"    // a table that datastash created, and its layout's marks
	entryUntyped        = "untyped"  // a column that was created without values
	entryResolved       = "resolved" // a label that does not depend on how the name was given
	entryWriter         = "writer"   // the last commit of a connection
)

// entryRetention is how long idempotency keys last, and the entries of dead writers.
const entryRetention = 7 * 24 * time.Hour

// entry is a row of the checkpoint table. Its serial rises with each change, which is
// made only if the serial is still the one that was read.
type entry struct {
	id, table, kind string
	serial          int64
	state           string
}

func (t *Table) entry(kind, name string) entry {
	return entry{id: t.entryID(kind, name), table: t.label(), kind: kind}
}

func (t *Table) entryID(kind, name string) string {
	sum := sha256.Sum256([]byte(t.label() + "\x00" + kind + "\x00" + name))
	return hex.EncodeToString(sum[:16])
}

func (db *DB) writerID() string { return "writer-" + db.writer }

// prepareCheckpointTable creates the table if it is missing, and deletes entries
// older than entryRetention at most once an hour.
func (db *DB) prepareCheckpointTable(ctx context.Context) error {
	if time.Since(db.prunedAt) < time.Hour {
		return nil
	}
	err := db.createCheckpointTable(ctx)
	if err == nil {
		_, err = db.execCheckpoint(ctx, "DELETE FROM "+checkpointTable+" WHERE kind IN (?, ?) AND updated_at < ?", entryIdempotencyKey, entryWriter, unixTime(-entryRetention))
	}
	if err == nil {
		db.prunedAt = time.Now()
	}
	return err
}

// createCheckpointTable tries db.progressTables in order, since MySQL does not tell beforehand which is allowed.
func (db *DB) createCheckpointTable(ctx context.Context) error {
	progress := db.progressTables[0]
	columns, err := db.conn.describe(ctx, progress.Table)
	if err == nil && len(columns) == 0 {
		err = db.conn.withSchemaLock(ctx, func() error {
			return execAll(ctx, db.conn, db.conn.adapt("CREATE TABLE IF NOT EXISTS "+progress.name+` (
  id VARCHAR(40) NOT NULL PRIMARY KEY, version INTEGER NOT NULL, table_name TEXT NOT NULL, kind VARCHAR(16) NOT NULL,
  serial BIGINT NOT NULL, updated_at BIGINT NOT NULL, state `+db.address.Dialect.TypeName(schema.Type{Kind: schema.Text, Length: 1 << 30})+` NOT NULL
)`))
		})
	}
	switch {
	case err == nil && progress.exists && len(db.progressTables) == 1:
	case err == nil:
		progress.exists, progress.isAllowed = true, true
		db.progressTables = []progressTable{progress}
	case db.address.Dialect != schema.MySQL || db.conn.classifyError(err) != errorPermanent:
	case len(db.progressTables) > 1:
		db.progressTables = db.progressTables[1:]
		return db.createCheckpointTable(ctx)
	default:
		return failf("%w; %s", err, progress.describeGrant())
	}
	return err
}

func unixTime(ahead time.Duration) string { return itoa(time.Now().Add(ahead).Unix()) }

func itoa(n int64) string { return strconv.FormatInt(n, 10) }

// placeholders binds a statement to the checkpoint table in use.
func (db *DB) placeholders(sql string) string { return db.progressTables[0].bindStatement(sql) }

// bindStatement puts p's qualified name for checkpointTable, and numbers the ? for Postgres.
func (p progressTable) bindStatement(sql string) string {
	for n := 1; p.db.address.Dialect == schema.Postgres && strings.Contains(sql, "?"); n++ {
		sql = strings.Replace(sql, "?", "$"+strconv.Itoa(n), 1)
	}
	return strings.ReplaceAll(sql, checkpointTable, p.name)
}

func (db *DB) execCheckpoint(ctx context.Context, sql string, args ...string) (done bool, err error) {
	n, err := db.conn.exec(ctx, db.placeholders(sql), args...)
	return n > 0, err
}

// read returns an entry's serial and state, once any commit of it that is under
// way has ended.
func (db *DB) read(ctx context.Context, id string) (e entry, found bool, err error) {
	sql := "SELECT serial, state, version FROM " + checkpointTable + " WHERE id = ?"
	if db.address.Dialect != schema.SQLite {
		sql += " FOR UPDATE"
	}
	rows, err := db.conn.query(ctx, db.placeholders(sql), id)
	if err != nil || len(rows) == 0 {
		return e, false, err
	}
	if rows[0][2] != checkpointVersion {
		return e, false, failf("%s was written by a newer datastash, in format %s; upgrade this one", checkpointTable, rows[0][2])
	}
	e.serial, err = strconv.ParseInt(rows[0][0], 10, 64)
	e.state = rows[0][1]
	return e, true, err
}

// insert reports false if the entry is there already.
func (db *DB) insert(ctx context.Context, e entry) (bool, error) {
	verb, ending := "INSERT", " ON CONFLICT DO NOTHING"
	if db.address.Dialect == schema.MySQL {
		verb, ending = "INSERT IGNORE", ""
	}
	return db.execCheckpoint(ctx, verb+" INTO "+checkpointTable+" (id, version, table_name, kind, serial, updated_at, state) VALUES (?, ?, ?, ?, ?, ?, ?)"+ending,
		e.id, checkpointVersion, e.table, e.kind, itoa(e.serial), unixTime(0), e.state)
}

// advance stores an entry with the next serial. It reports false if another
// writer has changed it since e was read. Serial 0 is an entry that was missing.
func (db *DB) advance(ctx context.Context, e entry) (bool, error) {
	if e.serial++; e.serial == 1 {
		return db.insert(ctx, e)
	}
	return db.execCheckpoint(ctx, "UPDATE "+checkpointTable+" SET serial = ?, updated_at = ?, state = ? WHERE id = ? AND serial = ?",
		itoa(e.serial), unixTime(0), e.state, e.id, itoa(e.serial-1))
}
