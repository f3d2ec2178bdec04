package sqldb

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/base/retry"
	"datastash/internal/format/schema"
)

// DB is one connection to a database, which is made when it is first needed and
// again when it breaks. It is safe for concurrent use; calls take turns.
type DB struct {
	// StopTimeout is how long a statement may continue after a stop signal; 0 is defaultStopTimeout.
	// If it is set, all work that the signal ends is retry.ErrStopped, which no run takes for success.
	StopTimeout time.Duration

	address Address
	retrier *retry.Retrier

	mu   sync.Mutex
	conn conn
	// writer names this DB's row in the checkpoint table, which counts its commits.
	writer  string
	commits int64
	// prunedAt is when this connection last ran prepareCheckpointTable.
	prunedAt time.Time
	// progressTables starts with the checkpoint table in use. Any others are tried if it cannot be created.
	progressTables     []progressTable
	isProgressSelected bool
	// run is memory that commits reuse.
	run run
}

// conn is a connection, and all that differs between databases. Arguments and
// results are text, and null reads as empty.
type conn interface {
	exec(ctx context.Context, sql string, args ...string) (affected int64, err error)
	query(ctx context.Context, sql string, args ...string) ([][]string, error)
	read(ctx context.Context, sql string, args []event.Value, to Rows) error
	// begin starts a transaction, in which nobody can alter the tables. A lazy
	// one need not wait for the disk, unless the database could crash without us.
	begin(ctx context.Context, tables []*Table, lazy bool) error
	// withSchemaLock runs f while no other datastash changes any table's shape.
	withSchemaLock(ctx context.Context, f func() error) error
	// describe returns nothing if the table is not there.
	describe(ctx context.Context, t *Table) ([]column, error)
	describeTable(ctx context.Context, t *Table) (tableInfo, error)
	// listProgressTables returns where the history of t, which is in schemaName, may be, in order of preference.
	listProgressTables(ctx context.Context, t *Table, schemaName string) ([]progressTable, error)
	// uniqueKeys returns the columns of each unique index.
	uniqueKeys(ctx context.Context, t *Table) ([][]string, error)
	// adapt adds what this server needs to a definition from package schema.
	adapt(ddl string) string
	// retype applies a RetypeColumn, or returns errTypeKept.
	retype(ctx context.Context, t *Table, change Change) error
	// load inserts or upserts rows, in order. Only an upsert counts the inserted ones.
	load(ctx context.Context, to *target, rows [][]byte) (insertedCount int64, err error)
	classifyError(err error) errorClass
	// abort makes a running statement fail. Any goroutine may call it.
	abort()
	close()
}

// errorClass determines whether an error is retried, rejects a row or ends the run.
type errorClass uint8

const (
	errorPermanent errorClass = iota // Trying again cannot help.
	errorRow                         // Some row is not acceptable.
	errorTransient                   // The connection broke, or the server is busy.
)

// idleLockTimeout is how long a server lets a silent writer keep its locks, so
// that another can take over from one that is frozen.
const idleLockTimeout = 15 * time.Second

// Open returns a database without connecting to it. retrier sets how long an
// unavailable server is retried; nil means the timeout of a finite run.
func Open(address Address, retrier *retry.Retrier) *DB {
	if retrier == nil {
		retrier = &retry.Retrier{Finite: func() bool { return true }, Log: slog.Default()}
	}
	db := &DB{address: address, retrier: retrier, writer: rand.Text()}
	db.progressTables = []progressTable{{Table: db.Table(Spec{Name: checkpointTable})}}
	return db
}

// Ping connects, unless there is a connection.
func (db *DB) Ping(ctx context.Context) error { return db.do(ctx, func() error { return nil }) }

// Query runs a statement in the database's own SQL, and returns its rows as
// text. Null is empty.
func (db *DB) Query(ctx context.Context, sql string, args ...string) (rows [][]string, err error) {
	err = db.do(ctx, func() error {
		rows, err = db.conn.query(ctx, sql, args...)
		return err
	})
	return rows, err
}

// Close ends the connection.
func (db *DB) Close() error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if db.conn != nil && db.commits > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_, _ = db.execCheckpoint(ctx, "DELETE FROM "+checkpointTable+" WHERE id = ?", db.writerID()) // or else it expires
	}
	db.disconnect()
	return nil
}

func (db *DB) disconnect() {
	if db.conn != nil {
		db.conn.close()
	}
	db.conn, db.prunedAt = nil, time.Time{}
}

// do runs work on the connection, and again on a new one if that breaks.
func (db *DB) do(ctx context.Context, work func() error) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	err := db.retrier.Do(ctx, func() error {
		wasOpen := db.conn != nil
		f, err := db.try(ctx, work)
		if err != nil && err != errNoResponse && f == errorTransient && wasOpen && ctx.Err() == nil {
			f, err = db.try(ctx, work) // Servers close idle connections; that is not worth a warning.
		}
		if err == errNoResponse && db.retrier.IsFinite() {
			return retry.Permanent(&retry.ExhaustedError{Err: err, Tries: 1}) // The probes were the retries.
		}
		if err != nil && f != errorTransient {
			return retry.Permanent(err)
		}
		return err
	})
	if db.StopTimeout > 0 && errors.Is(err, context.Canceled) && retry.IsStopping(ctx) {
		err = retry.ErrStopped
	}
	if err != nil {
		return fmt.Errorf("%s: %w", db.address, err)
	}
	return nil
}

func (db *DB) try(ctx context.Context, work func() error) (f errorClass, err error) {
	if db.conn == nil {
		var c conn
		if c, err = connect(ctx, db.address); err != nil {
			defer c.close()
			return c.classifyError(err), err
		}
		db.conn = c
		db.retrier.RecordResponse()
	}
	if err = db.runWatched(ctx, func() error { return diag.CatchPanic(work) }); err == nil {
		return errorPermanent, nil
	}
	f = db.conn.classifyError(err)
	if errors.As(err, new(*usageError)) || errors.As(err, new(*diag.PanicError)) || db.hasTemporaryProgress() {
		f = errorPermanent
	}
	db.disconnect() // which ends any transaction
	return f, err
}

// connect returns a conn even with an error, for classifyError.
func connect(ctx context.Context, a Address) (conn, error) {
	switch a.Dialect {
	case schema.Postgres:
		return connectPostgres(ctx, a)
	case schema.MySQL:
		return connectMySQL(ctx, a)
	}
	return connectSQLite(ctx, a)
}

// usageError is a permanent error that this package detected, not the server.
type usageError struct{ error }

func (e *usageError) Unwrap() error { return e.error }

func failf(format string, args ...any) error { return &usageError{fmt.Errorf(format, args...)} }

// execAll runs statements that have no arguments.
func execAll(ctx context.Context, c conn, statements ...string) error {
	for _, sql := range statements {
		if _, err := c.exec(ctx, sql); err != nil {
			return err
		}
	}
	return nil
}

// parseColumns converts rows of name, declared type, and whether there is a default and a NOT NULL.
func parseColumns(rows [][]string, parse func(name, declared string) column) []column {
	columns := make([]column, len(rows))
	for i, row := range rows {
		columns[i] = parse(row[0], row[1])
		columns[i].hasDefault = isTrue(row[2])
		columns[i].isRequired = isTrue(row[3]) && !columns[i].hasDefault
	}
	return columns
}

func isTrue(text string) bool { return text == "1" || text == "t" }

// groupByFirst collects the second values of rows that share their first.
func groupByFirst(rows [][]string) (groups [][]string) {
	for i, row := range rows {
		if i == 0 || row[0] != rows[i-1][0] {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], row[1])
	}
	return groups
}
