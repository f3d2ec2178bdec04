package sqldb

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

type postgres struct {
	*pgconn.PgConn
	// prepared holds the names of the statements that have arguments.
	prepared map[string]string
	// expectsNewKeys has the state of copyNewKeys for each table.
	expectsNewKeys map[string]bool
	// isPooled is set if a pooler, such as PgBouncer, may give each transaction another session.
	isPooled    bool
	lockTimeout time.Duration
}

// PostgresURL returns the address as the pgx driver takes it, secrets included.
func (a Address) PostgresURL() string {
	u := *a.url
	u.Scheme = "postgres"
	return u.String()
}

func connectPostgres(ctx context.Context, a Address) (conn, error) {
	p := &postgres{prepared: map[string]string{}, expectsNewKeys: map[string]bool{}, lockTimeout: a.LockTimeout}
	config, err := pgconn.ParseConfig(a.PostgresURL())
	if err != nil {
		// The driver's own message quotes the URL.
		return p, failf("an option in the URL is not valid: %v", errors.Unwrap(err))
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = connectTimeout
	}
	if config.RuntimeParams["application_name"] == "" {
		config.RuntimeParams["application_name"] = "datastash"
	}
	config.RuntimeParams["client_encoding"] = "UTF8"
	if p.PgConn, err = pgconn.ConnectConfig(ctx, config); err != nil || a.isProbe {
		return p, reword(err)
	}
	ctx, cancel := context.WithTimeout(ctx, config.ConnectTimeout)
	defer cancel()
	rows, err := p.query(ctx, "SELECT pg_backend_pid()")
	p.isPooled = err == nil && rows[0][0] != itoa(int64(p.PID())) // A pooler makes up the one in the handshake.
	return p, err
}

// serverError words an error of the server's for our users.
type serverError struct{ *pgconn.PgError }

func (e serverError) Error() string { return e.Message }

func reword(err error) error {
	if server, ok := errors.AsType[*pgconn.PgError](err); ok {
		return serverError{server}
	}
	return err
}

func (p *postgres) classifyError(err error) errorClass {
	var server serverError
	switch {
	case errors.As(err, new(*usageError)):
		return errorPermanent
	case !errors.As(err, &server):
		return errorTransient
	}
	switch class := server.Code[:2]; {
	case class == "22" || class == "23" || class == "44" || class == "P0" || server.Code == "54000" || server.Routine == "ExecWithCheckOptions":
		return errorRow // bad data, a constraint, a trigger, too large, or a row security policy
	case class == "08" || class == "40" || class == "57" || server.Code == "53300" || server.Code == "25P03" || server.Code == "55P03":
		return errorTransient // a broken link, a deadlock, a shutdown, or no connection free
	}
	return errorPermanent
}

func (p *postgres) close() {
	if p.PgConn != nil {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		p.Close(ctx)
		select { // After an error, the driver asks the server to cancel the statement.
		case <-p.CleanupDone():
		case <-ctx.Done():
		}
	}
}

func (p *postgres) abort() { p.Conn().Close() }

// run takes several statements at once if there are no arguments.
func (p *postgres) run(ctx context.Context, sql string, args []string) (*pgconn.Result, error) {
	if len(args) == 0 {
		results, err := p.Exec(ctx, sql).ReadAll()
		if err != nil || len(results) == 0 {
			return new(pgconn.Result), reword(err)
		}
		return results[len(results)-1], nil
	}
	values := make([][]byte, len(args))
	for i, arg := range args {
		values[i] = append([]byte{}, arg...)
	}
	if p.isPooled {
		result := p.ExecParams(ctx, sql, values, nil, nil, nil).Read()
		return result, reword(result.Err)
	}
	name, ok := p.prepared[sql]
	if !ok {
		name = "datastash" + itoa(int64(len(p.prepared)))
		if _, err := p.Prepare(ctx, name, sql, nil); err != nil {
			return new(pgconn.Result), reword(err)
		}
		p.prepared[sql] = name
	}
	result := p.ExecPrepared(ctx, name, values, nil, nil).Read()
	return result, reword(result.Err)
}

func (p *postgres) exec(ctx context.Context, sql string, args ...string) (int64, error) {
	result, err := p.run(ctx, sql, args)
	return result.CommandTag.RowsAffected(), err
}

func (p *postgres) query(ctx context.Context, sql string, args ...string) ([][]string, error) {
	result, err := p.run(ctx, sql, args)
	rows := make([][]string, len(result.Rows))
	for i, row := range result.Rows {
		for _, cell := range row {
			rows[i] = append(rows[i], string(cell))
		}
	}
	return rows, err
}

// formatBegin returns the start of a transaction that checks each statement's rows at its end.
func (p *postgres) formatBegin() string {
	sql := "BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE; SET LOCAL DateStyle = 'ISO'; " +
		"SET LOCAL idle_in_transaction_session_timeout = " + itoa(idleLockTimeout.Milliseconds())
	if p.lockTimeout > 0 {
		sql += "; SET LOCAL lock_timeout = " + itoa(p.lockTimeout.Milliseconds())
	}
	return sql
}

func (p *postgres) begin(ctx context.Context, tables []*Table, _ bool) error {
	sql := p.formatBegin()
	for _, t := range tables {
		sql += "; LOCK TABLE " + t.name + " IN ROW EXCLUSIVE MODE"
		if !t.spec.IsRefresh {
			continue
		}
		// A referenced row may come back at any time before the commit.
		references, err := p.query(ctx, "SELECT format('%s.%I', connamespace::regnamespace, conname) FROM pg_constraint WHERE confrelid = to_regclass($1) AND condeferrable", t.name)
		if err != nil {
			return err
		}
		for _, reference := range references {
			sql += "; SET CONSTRAINTS " + reference[0] + " DEFERRED"
		}
	}
	_, err := p.exec(ctx, sql)
	if server, ok := errors.AsType[serverError](err); ok && server.Code == "42P01" {
		return errRestartTransaction // A table has been dropped.
	}
	return err
}

func (p *postgres) withSchemaLock(ctx context.Context, f func() error) error {
	if _, err := p.exec(ctx, p.formatBegin()+"; SELECT pg_advisory_xact_lock(hashtext('"+checkpointTable+"'))"); err != nil {
		return err
	}
	if err := f(); err != nil {
		return err
	}
	return execAll(ctx, p, "COMMIT")
}

func (p *postgres) adapt(ddl string) string { return ddl }

func (p *postgres) retype(ctx context.Context, _ *Table, change Change) error {
	err := execAll(ctx, p, "SAVEPOINT retyping; "+change.SQL)
	if err != nil && p.classifyError(err) != errorTransient {
		return cmp.Or(execAll(ctx, p, "ROLLBACK TO SAVEPOINT retyping"), errTypeKept)
	}
	return err
}

func (p *postgres) load(ctx context.Context, to *target, rows [][]byte) (int64, error) {
	if l := to.layout; len(l.key) > 0 && l.unique && l.isManaged && l.isPlain && !l.hasRowSecurity {
		if isCopied, err := p.copyNewKeys(ctx, to, rows); isCopied || err != nil {
			return int64(len(rows)), err
		}
	}
	return p.loadStream(ctx, to, &rowReader{rows: rows})
}

// copyNewKeys copies rows directly into a table that was empty at this connection's first
// load, which is faster than an upsert. After the first refused row, such as a repeated key, it
// is not tried again.
func (p *postgres) copyNewKeys(ctx context.Context, to *target, rows [][]byte) (isCopied bool, err error) {
	table := to.table.name
	if _, isKnown := p.expectsNewKeys[table]; !isKnown {
		existing, err := p.query(ctx, "SELECT 1 FROM "+table+" LIMIT 1")
		if err != nil {
			return false, err
		}
		p.expectsNewKeys[table] = len(existing) == 0
	}
	if !p.expectsNewKeys[table] {
		return false, nil
	}
	if err := execAll(ctx, p, "SAVEPOINT datastash_copy"); err != nil {
		return false, err
	}
	err = p.copy(ctx, table, to, &rowReader{rows: rows})
	if err == nil {
		return true, execAll(ctx, p, "RELEASE datastash_copy")
	}
	if p.classifyError(err) != errorRow {
		return false, err
	}
	p.expectsNewKeys[table] = false
	return false, execAll(ctx, p, "ROLLBACK TO datastash_copy; RELEASE datastash_copy")
}

// stagingTable takes the rows that COPY cannot write directly: it does not upsert, and
// refuses views and row security.
const stagingTable = "pg_temp.datastash_staged"

func (p *postgres) loadStream(ctx context.Context, to *target, rows io.Reader) (insertedCount int64, err error) {
	table, l := to.table.name, to.layout
	if len(l.key) == 0 && !l.hasRowSecurity && !l.isView {
		return 0, p.copy(ctx, table, to, rows)
	}
	if err := execAll(ctx, p, "CREATE TEMPORARY TABLE "+stagingTable+" AS SELECT "+to.names()+" FROM "+table+" WITH NO DATA"); err != nil {
		return 0, err
	}
	if err := p.copy(ctx, stagingTable, to, rows); err != nil {
		return 0, err
	}
	insert := "INSERT INTO " + table + " (" + to.names() + ") OVERRIDING SYSTEM VALUE SELECT * FROM "
	if len(l.key) == 0 {
		return 0, execAll(ctx, p, insert+stagingTable+"; DROP TABLE "+stagingTable)
	}
	if insertedCount, err = p.upsertStaged(ctx, to, insert); err != nil {
		return 0, err
	}
	return insertedCount, execAll(ctx, p, "DROP TABLE "+stagingTable)
}

// upsertStaged writes the last staged row of each key. insert ends with FROM.
func (p *postgres) upsertStaged(ctx context.Context, to *target, insert string) (insertedCount int64, err error) {
	table, l := to.table.name, to.layout
	key := to.each(l.key, "@", ", ")
	incoming := "(SELECT DISTINCT ON (" + key + ") * FROM " + stagingTable + " ORDER BY " + key + ", ctid DESC) AS incoming"
	if l.unique && l.isPlain && !to.isPartial() {
		// A row that ON CONFLICT updates has its lock in xmax.
		rows, err := p.query(ctx, "WITH written AS ("+insert+incoming+to.onConflict()+" RETURNING xmax = 0 AS is_new) SELECT count(*) FROM written WHERE is_new")
		if err != nil {
			return 0, err
		}
		return strconv.ParseInt(rows[0][0], 10, 64)
	}
	// Only a lock keeps another writer from adding a key between the two statements.
	if _, err := p.exec(ctx, "SELECT pg_advisory_xact_lock(to_regclass($1)::oid::bigint)", table); err != nil {
		return 0, err
	}
	sameKey, update, lock, ending := to.each(l.key, "stored.@ = incoming.@", " AND "), "", "", ""
	if others := to.others(); len(others) > 0 {
		update = "UPDATE " + table + " AS stored SET " + to.each(others, "@ = incoming.@", ", ") + " FROM " + incoming + " WHERE " + sameKey + "; "
	}
	if l.unique {
		ending = to.onConflict()
	}
	if l.unique && l.hasRowSecurity {
		lock = " FOR UPDATE" // hides the rows that a policy kept from the UPDATE, so that ON CONFLICT reports them
	}
	return p.exec(ctx, update+insert+incoming+" WHERE NOT EXISTS (SELECT FROM "+table+" AS stored WHERE "+sameKey+lock+")"+ending)
}

func (p *postgres) copy(ctx context.Context, table string, to *target, data io.Reader) error {
	sql := "COPY " + table + " (" + to.names() + ") FROM STDIN"
	if to.wireFormat == copyBinary {
		sql += " (FORMAT binary)"
		data = io.MultiReader(strings.NewReader("PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00"), data, strings.NewReader("\xff\xff"))
	}
	_, err := p.CopyFrom(ctx, data, sql)
	return reword(err)
}

// rowReader reads rows one after another, and leaves them as they are.
type rowReader struct {
	rest []byte
	rows [][]byte
}

func (r *rowReader) Read(p []byte) (n int, err error) {
	for n < len(p) {
		if len(r.rest) == 0 {
			if len(r.rows) == 0 {
				return n, io.EOF
			}
			r.rest, r.rows = r.rows[0], r.rows[1:]
		}
		copied := copy(p[n:], r.rest)
		r.rest, n = r.rest[copied:], n+copied
	}
	return n, nil
}
