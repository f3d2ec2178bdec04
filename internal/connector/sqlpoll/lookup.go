package sqlpoll

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"datastash/event"
	"datastash/internal/base/datetime"
	"datastash/internal/base/retry"
	"datastash/internal/connector/sqldb"
	"datastash/internal/format/schema"
	"datastash/plugin"
)

// ErrUnavailable is wrapped by an error that the connection causes, not the parameters.
var ErrUnavailable = errors.New("the database is unavailable")

// Lookup runs one statement with varying parameters, for one goroutine.
type Lookup struct {
	config      Config
	db          *sqldb.DB
	isConnected bool

	// The current result.
	batch     event.Batch
	columns   []column
	rows      []event.Value
	byteCount int
}

// NewLookup does not connect. It refuses an SQLite statement that could open another file.
func NewLookup(database Database, statement *Statement, retrier *retry.Retrier) (l *Lookup, err error) {
	verbs := []string{"select", "with", "values", "insert", "update", "delete", "replace"}
	if database.Dialect == schema.SQLite && !slices.Contains(verbs, statement.word(0)) {
		return nil, errors.New("an SQLite statement must start with SELECT, WITH, VALUES, INSERT, UPDATE, DELETE or REPLACE")
	}
	l = &Lookup{config: Config{Database: database, Statement: statement, Zone: Zone{Location: time.UTC}}, db: sqldb.OpenReader(database.Address, retrier)}
	if database.Zone != "" {
		l.config.Zone.Location, err = datetime.Zone(database.Zone)
	}
	return l, err
}

// MayWrite reports whether the statement may change the database.
func (l *Lookup) MayWrite() bool { return !l.config.Statement.onlyReads() }

// Query returns an array with a hash for each row. It points into no batch.
func (l *Lookup) Query(ctx context.Context, values map[string]event.Value) (event.Value, error) {
	if !l.isConnected {
		if err := l.db.Ping(ctx); err != nil {
			return event.Null(), fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
	sql, args := l.config.Statement.render(values, false, 0)
	l.rows = nil
	err := l.db.Read(ctx, sql, args, l)
	l.isConnected = err == nil // any error closes the connection
	if _, isExhausted := errors.AsType[*retry.ExhaustedError](err); isExhausted || err != nil && (ctx.Err() != nil || errors.Is(err, retry.ErrStopped)) {
		err = fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if err != nil {
		return event.Null(), err
	}
	return event.Array(l.rows), nil
}

// Start implements sqldb.Rows.
func (l *Lookup) Start(names []string) error {
	l.columns, l.rows, l.byteCount = l.columns[:0], nil, 0
	for i, name := range names {
		l.columns = append(l.columns, newColumn(i, name, nil))
	}
	return nil
}

// Row implements sqldb.Rows.
func (l *Lookup) Row(row []sqldb.Datum) error {
	l.batch.Reset()
	record := l.batch.Keep(l.config.appendRecord(l.batch.Buffer(256), l.columns, row))
	if l.byteCount += len(record); l.byteCount > plugin.MaxRecord {
		return fmt.Errorf("the result is larger than %d MB; add a LIMIT", plugin.MaxRecord>>20)
	}
	value, err := l.batch.ParseJSON(record)
	if err != nil {
		return err
	}
	for i, datum := range row {
		if datum.ValueType == sqldb.TypeTime {
			restoreTime(value.Object().Lookup(l.batch.Key(l.columns[i].name)))
		}
	}
	l.rows = append(l.rows, value.Detach())
	return nil
}

// Close closes the connection.
func (l *Lookup) Close() error { return l.db.Close() }
