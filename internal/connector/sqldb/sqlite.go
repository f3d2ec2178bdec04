package sqldb

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"datastash/internal/connector/sqlite"
	"datastash/internal/format/schema"
)

type sqliteConn struct {
	db *sqlite.DB
	// journal is the mode that the file had, if we changed it.
	journal string
	// utf8 is the file's encoding, as an image's must be. attached is set while
	// there is one.
	utf8, attached bool
}

func connectSQLite(ctx context.Context, a Address) (conn, error) {
	s := new(sqliteConn)
	path, err := filepath.Abs(a.Path) // so that :memory: and file: mean nothing special
	if err == nil && a.reading {
		if _, err := os.Stat(path); err != nil {
			return s, errors.Unwrap(err)
		}
		s.db, err = sqlite.Open(path, "PRAGMA busy_timeout = 5000")
		return s, err
	}
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o777)
	}
	if err == nil {
		// Large pages, which only a new file gets, make for fewer writes.
		s.db, err = sqlite.Open(path, "PRAGMA busy_timeout = 5000; PRAGMA page_size = 16384; PRAGMA synchronous = FULL; PRAGMA cache_size = -16000")
	}
	if err != nil {
		return s, err
	}
	encoding, err := s.query(ctx, "PRAGMA encoding")
	if err != nil {
		return s, err
	}
	s.utf8 = encoding[0][0] == "UTF-8"
	// With a write-ahead log, others can read while we write.
	mode, err := s.query(ctx, "PRAGMA journal_mode")
	if err == nil && mode[0][0] != "wal" {
		s.journal = mode[0][0]
		err = execAll(ctx, s, "PRAGMA journal_mode = WAL")
	}
	return s, err
}

func (s *sqliteConn) close() {
	if s.journal != "" {
		// This fails, and does no harm, while others have the file open.
		_ = execAll(context.Background(), s, "ROLLBACK", "PRAGMA busy_timeout = 0", "PRAGMA main.journal_mode = "+s.journal)
	}
	if s.db != nil {
		s.db.Close()
	}
}

func (s *sqliteConn) abort() { s.db.Interrupt() }

func (s *sqliteConn) query(ctx context.Context, sql string, args ...string) ([][]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return readAsText(ctx, s, sql, args)
}

func (s *sqliteConn) exec(ctx context.Context, sql string, args ...string) (int64, error) {
	if sql == "ROLLBACK" && !s.db.InTransaction() {
		return 0, nil // A trigger has done it.
	}
	_, err := s.query(ctx, sql, args...)
	return s.db.CountChanges(), err
}

func (s *sqliteConn) classifyError(err error) errorClass {
	switch e, ok := errors.AsType[*sqlite.Error](err); {
	case ok && e.IsDataError():
		return errorRow
	case ok && e.IsBusy():
		return errorTransient
	}
	return errorPermanent
}

func (s *sqliteConn) begin(ctx context.Context, _ []*Table, lazy bool) error {
	if err := s.detach(ctx); err != nil {
		return err
	}
	if lazy {
		return execAll(ctx, s, "PRAGMA synchronous = NORMAL", "BEGIN IMMEDIATE")
	}
	return execAll(ctx, s, "PRAGMA synchronous = FULL", "BEGIN IMMEDIATE")
}

func (s *sqliteConn) withSchemaLock(ctx context.Context, f func() error) error {
	if err := s.begin(ctx, nil, false); err != nil {
		return err
	}
	if err := f(); err != nil {
		return err
	}
	return execAll(ctx, s, "COMMIT")
}

func (s *sqliteConn) describe(ctx context.Context, t *Table) ([]column, error) {
	rows, err := s.query(ctx, `SELECT name,
  CASE upper(type) WHEN 'ANY' THEN iif((SELECT strict FROM pragma_table_list(?1)), '', type) WHEN 'BIT' THEN 'BOOLEAN' ELSE type END,
  dflt_value IS NOT NULL OR pk = 1 AND type = 'INTEGER', "notnull" FROM pragma_table_info(?1) ORDER BY cid`, t.spec.Name)
	return parseColumns(rows, sqliteColumn), err
}

func (s *sqliteConn) describeTable(ctx context.Context, t *Table) (tableInfo, error) {
	rows, err := s.query(ctx, `SELECT (SELECT strict FROM pragma_table_list(?1)),
  EXISTS (SELECT 1 FROM sqlite_schema WHERE type = 'trigger' AND tbl_name = ?1 COLLATE NOCASE)`, t.spec.Name)
	if err != nil {
		return tableInfo{}, err
	}
	// Sales and sales are one table.
	return tableInfo{name: strings.ToLower(t.spec.Name), isStrict: isTrue(rows[0][0]), hasTriggers: isTrue(rows[0][1])}, nil
}

func (s *sqliteConn) listProgressTables(_ context.Context, t *Table, _ string) ([]progressTable, error) {
	return t.db.progressTables, nil
}

// sqliteStrictTypes replaces the types that a STRICT table does not have.
var sqliteStrictTypes = map[string]string{"BOOLEAN": "ANY", "DATE": "TEXT", "TIMESTAMP": "TEXT"}

// sqliteColumn follows SQLite's rules of affinity, by which it would turn the
// text 007 into 7 in any column of numbers.
func sqliteColumn(name, declared string) column {
	c, words, _ := newColumn(name, declared)
	switch has := func(part string) bool { return strings.Contains(words, part) }; {
	case has("int"):
		c.storage, c.bits = asInt, 64
	case has("char") || has("clob") || has("text"):
		c.storage = asText
	case words == "" || has("blob"):
		c.storage = asAnything
	case has("real") || has("floa") || has("doub"):
		c.storage, c.bits = asFloat, 64
	case has("num") && !has("enum") || has("dec") || has("money"):
		c.storage, c.bits, c.hasNumericAffinity = asFloat, 64, true
	case has("bool"):
		c.storage = asBool
	case has("timestamp") || has("datetime"):
		c.storage = asTimestamp
	case has("date"):
		c.storage = asDate
	default:
		c.hasNumericAffinity = true
	}
	return c
}

func (s *sqliteConn) uniqueKeys(ctx context.Context, t *Table) ([][]string, error) {
	rows, err := s.query(ctx, `SELECT '', name FROM pragma_table_info(?1) WHERE pk > 0 UNION ALL
SELECT list.name, info.name FROM pragma_index_list(?1) AS list, pragma_index_info(list.name) AS info
WHERE list."unique" AND NOT list.partial ORDER BY 1`, t.spec.Name)
	return groupByFirst(rows), err
}

func (s *sqliteConn) adapt(ddl string) string { return ddl }

// retype rebuilds the table, since SQLite cannot change a column's type.
func (s *sqliteConn) retype(ctx context.Context, t *Table, change Change) error {
	name := schema.SQLite.Quote(change.Column)
	// The table's definition comes first, then its indexes and triggers.
	parts, err := s.query(ctx, "SELECT sql FROM sqlite_schema WHERE tbl_name = ? COLLATE NOCASE AND sql NOT NULL ORDER BY type <> 'table'", t.spec.Name)
	if err != nil {
		return err
	}
	before, after, found := strings.Cut(parts[0][0], " "+name+" "+change.OldType)
	if !found {
		return errTypeKept // Someone has redefined it.
	}
	const old = "_datastash_narrow"
	steps := []string{
		"PRAGMA legacy_alter_table = ON", // leaves views and references pointing at the name
		"ALTER TABLE " + t.name + " RENAME TO " + old,
		before + " " + name + " " + change.NewType + after,
		"INSERT INTO " + t.name + " SELECT * FROM " + old,
		"DROP TABLE " + old,
	}
	for _, part := range parts[1:] {
		steps = append(steps, part[0])
	}
	return execAll(ctx, s, steps...)
}

func (s *sqliteConn) load(ctx context.Context, to *target, rows [][]byte) (insertedCount int64, err error) {
	l := to.layout
	switch size := imageSize(to, rows); {
	case size > 0 && s.utf8 && !s.attached:
		err = s.loadImage(ctx, to, rows, size)
	case len(l.key) == 0:
		_, err = s.insertRows(to, rows, "")
	case len(to.listAbsentRequired()) > 0 || to.isPartial() && !l.isManaged:
		insertedCount, err = s.upsertPartialRows(to, rows)
	case len(to.others()) == 0:
		insertedCount, err = s.insertRows(to, rows, to.onConflict())
	default:
		callCount := s.db.GetCallCount()
		_, err = s.insertRows(to, rows, to.onConflict()+" WHERE "+sqlite.CountCall)
		insertedCount = int64(len(rows)) - (s.db.GetCallCount() - callCount)
	}
	if err != nil && s.classifyError(err) == errorRow && !s.db.InTransaction() {
		if to.table.spec.IsRefresh {
			return 0, failf("a row rolls back the whole transaction, so the table's old rows are kept: %v", err)
		}
		err = rolledBackError{err}
	}
	return insertedCount, cmp.Or(err, ctx.Err())
}

// selectConflictClause returns clause, which overrides a table's own IGNORE or REPLACE,
// unless it would also override those in triggers.
func selectConflictClause(l *layout, clause string) string {
	if l.hasTriggers {
		return ""
	}
	return clause
}

func (s *sqliteConn) insertRows(to *target, rows [][]byte, ending string) (changedCount int64, err error) {
	// OR FAIL needs no journal of the statement, since a failure is rolled back anyway.
	insert := "INSERT" + selectConflictClause(to.layout, " OR FAIL") + " INTO " + to.table.name
	var statement *sqlite.Statement
	for prepared := 0; len(rows) > 0; {
		n := statementRows(rows, min(64, 4096/len(to.columns)))
		if n != prepared {
			if statement, err = s.db.PrepareCached(insert + to.listValues(n) + ending); err != nil {
				return 0, err
			}
			prepared = n
		}
		if err := statement.RunRecords(rows[:n]); err != nil {
			return 0, err
		}
		rows, changedCount = rows[n:], changedCount+s.db.CountChanges()
	}
	return changedCount, nil
}

// upsertPartialRows inserts a row only if no UPDATE finds its key.
func (s *sqliteConn) upsertPartialRows(to *target, rows [][]byte) (insertedCount int64, err error) {
	var assignments, conditions []string
	for i, name := range to.layout.names(to.columns) {
		term := schema.SQLite.Quote(name) + " = ?" + strconv.Itoa(i+1)
		if slices.Contains(to.layout.key, to.columns[i]) {
			conditions = append(conditions, term)
		} else {
			assignments = append(assignments, term)
		}
	}
	if len(assignments) == 0 {
		assignments = conditions
	}
	sql := "UPDATE" + selectConflictClause(to.layout, " OR FAIL") + " " + to.table.name + " SET " + strings.Join(assignments, ", ") + " WHERE " + strings.Join(conditions, " AND ")
	for i := range rows {
		update, err := s.db.PrepareCached(sql)
		if err == nil {
			err = update.RunRecords(rows[i : i+1])
		}
		if err == nil && s.db.CountChanges() == 0 {
			_, err = s.insertRows(to, rows[i:i+1], "")
			insertedCount++
		}
		if err != nil {
			return 0, err
		}
	}
	return insertedCount, nil
}
