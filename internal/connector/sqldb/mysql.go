package sqldb

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"math"
	"net"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"datastash/internal/base/mem"
	"datastash/internal/format/schema"
)

// maxStatements is the capacity of a connection's cache of prepared statements.
const maxStatements = 64

type mySQL struct {
	pool       *sql.DB
	conn       *sql.Conn
	statements map[string]*sql.Stmt
	args       []any
	mariaDB    bool
	// maxPacket is the size of the largest statement that the server takes.
	maxPacket int
	// socket is the connection under conn.
	socket            net.Conn
	schemaLockTimeout string
}

// MySQLConfig returns the address as the MySQL driver takes it. The URL's
// options are the driver's, and socket.
func (a Address) MySQLConfig() (*mysql.Config, error) {
	options := a.url.Query()
	socket := options.Get("socket")
	options.Del("socket")
	if !options.Has("tls") && socket == "" {
		options.Set("tls", "preferred")
	}
	config, err := mysql.ParseDSN("tcp(" + a.url.Host + ")/?" + options.Encode())
	if err != nil {
		return nil, failf("an option in the URL is not valid: %w", err)
	}
	if socket != "" {
		config.Net, config.Addr = "unix", socket
	}
	config.User, config.DBName = a.url.User.Username(), strings.Trim(a.url.Path, "/")
	config.Passwd, _ = a.url.User.Password()
	config.Logger = new(mysql.NopLogger)
	if config.Timeout == 0 {
		config.Timeout = connectTimeout
	}
	return config, nil
}

func connectMySQL(ctx context.Context, a Address) (conn, error) {
	m := &mySQL{statements: map[string]*sql.Stmt{}, schemaLockTimeout: "60"}
	config, err := a.MySQLConfig()
	if err != nil {
		return m, err
	}
	config.ClientFoundRows, config.MaxAllowedPacket = true, 0
	config.DialFunc = func(ctx context.Context, network, address string) (_ net.Conn, err error) {
		m.socket, err = new(net.Dialer).DialContext(ctx, network, address)
		return m.socket, err
	}
	ctx, cancel := context.WithTimeout(ctx, config.Timeout) // The driver's own covers only the dial.
	defer cancel()
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return m, &usageError{err}
	}
	m.pool = sql.OpenDB(connector)
	if m.conn, err = m.pool.Conn(ctx); err != nil || a.isProbe {
		return m, err
	}
	var version string
	if err := m.conn.QueryRowContext(ctx, "SELECT VERSION(), @@max_allowed_packet").Scan(&version, &m.maxPacket); err != nil {
		return m, err
	}
	if m.mariaDB = strings.Contains(version, "MariaDB"); a.reading {
		// The server would drop a reader that the outputs hold up for a minute.
		return m, execAll(ctx, m, "SET net_write_timeout = 86400")
	}
	// Unless it is strict, the server stores something near to a value that does not fit.
	err = execAll(ctx, m, "SET sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION', "+
		"wait_timeout = "+itoa(int64(idleLockTimeout.Seconds())), "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
	if err == nil && a.LockTimeout > 0 {
		m.schemaLockTimeout = itoa(int64(math.Ceil(a.LockTimeout.Seconds())))
		err = execAll(ctx, m, "SET lock_wait_timeout = "+m.schemaLockTimeout+", innodb_lock_wait_timeout = "+m.schemaLockTimeout)
	}
	if err != nil {
		return m, err
	}
	_, _ = m.exec(ctx, "SET innodb_strict_mode = 0") // allows over 190 text columns, if this user may
	return m, nil
}

var (
	errRowTooLarge      = errors.New("it is larger than the server's max_allowed_packet")
	errMySQLLockTimeout = &mysql.MySQLError{Number: 1205, Message: "another writer is altering a table"}
)

func (m *mySQL) classifyError(err error) errorClass {
	var server *mysql.MySQLError
	switch {
	case errors.Is(err, errRowTooLarge):
		return errorRow
	case errors.As(err, new(*usageError)):
		return errorPermanent
	case !errors.As(err, &server):
		return errorTransient
	}
	switch class := string(server.SQLState[:2]); {
	// No connection free, a shutdown, a lock's timeout, or a killed connection.
	case class == "08" || class == "40" || slices.Contains([]uint16{1040, 1053, 1205, 1317, 1927, 4031}, server.Number):
		return errorTransient
	// A row too long, a second unique key, a cut value, no default, bad text, no partition, a check, or a character outside the column's set.
	case class == "22" || class == "23" || class == "45" || slices.Contains([]uint16{1118, 1242, 1265, 1364, 1366, 1526, 1591, 1748, 3819, 3854, 3988}, server.Number):
		return errorRow
	}
	return errorPermanent
}

func (m *mySQL) close() {
	if m.conn != nil {
		_ = m.conn.Raw(func(any) error { return driver.ErrBadConn }) // closes it, where Close would pool it
	}
	if m.pool != nil {
		m.pool.Close()
	}
}

func (m *mySQL) abort() { m.socket.Close() }

// prepare returns a statement that is kept for the next time.
func (m *mySQL) prepare(ctx context.Context, text string) (*sql.Stmt, error) {
	if s, ok := m.statements[text]; ok {
		return s, nil
	}
	if len(m.statements) >= maxStatements {
		for _, s := range m.statements {
			s.Close()
		}
		clear(m.statements)
	}
	s, err := m.conn.PrepareContext(ctx, text)
	if err == nil {
		m.statements[text] = s
	}
	return s, err
}

func (m *mySQL) exec(ctx context.Context, text string, args ...string) (int64, error) {
	if len(args) == 0 {
		_, err := m.conn.ExecContext(ctx, text)
		return 0, err
	}
	values := make([]any, len(args))
	for i, arg := range args {
		values[i] = arg
	}
	return m.execPrepared(ctx, text, values)
}

func (m *mySQL) execPrepared(ctx context.Context, text string, args []any) (int64, error) {
	s, err := m.prepare(ctx, text)
	if err != nil {
		return 0, err
	}
	result, err := s.ExecContext(ctx, args...)
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}

func (m *mySQL) query(ctx context.Context, text string, args ...string) ([][]string, error) {
	return readAsText(ctx, m, text, args)
}

func (m *mySQL) begin(ctx context.Context, tables []*Table, _ bool) error {
	err := execAll(ctx, m, "BEGIN")
	for _, t := range tables {
		if err == nil {
			err = execAll(ctx, m, "SELECT 1 FROM "+t.name+" LIMIT 0 FOR UPDATE")
		}
		if errors.Is(err, &mysql.MySQLError{Number: 1142}) { // This user may not update.
			err = execAll(ctx, m, "SELECT 1 FROM "+t.name+" LIMIT 0")
		}
	}
	if errors.Is(err, &mysql.MySQLError{Number: 1146}) {
		return errRestartTransaction // A table has been dropped.
	}
	return err
}

func (m *mySQL) withSchemaLock(ctx context.Context, f func() error) error {
	const lock = "CONCAT('datastash', CRC32(DATABASE()))"
	if rows, err := m.query(ctx, "SELECT GET_LOCK("+lock+", "+m.schemaLockTimeout+")"); err != nil {
		return err
	} else if rows[0][0] != "1" {
		return errMySQLLockTimeout
	}
	if err := f(); err != nil {
		return err
	}
	return execAll(ctx, m, "DO RELEASE_LOCK("+lock+")")
}

// adapt asks for all of Unicode and for transactions, whatever the server's
// defaults, and for keys in which trailing spaces count.
func (m *mySQL) adapt(ddl string) string {
	collation := "utf8mb4_0900_bin"
	if m.mariaDB {
		collation = "utf8mb4_nopad_bin"
	}
	ddl = strings.ReplaceAll(ddl, "COLLATE utf8mb4_bin", "COLLATE "+collation)
	if strings.HasPrefix(ddl, "CREATE TABLE") {
		return ddl + " ENGINE = InnoDB CHARACTER SET utf8mb4"
	} else if strings.HasSuffix(ddl, "TEXT") {
		return ddl + " CHARACTER SET utf8mb4"
	}
	return ddl
}

func (m *mySQL) retype(ctx context.Context, _ *Table, change Change) error {
	err := execAll(ctx, m, change.SQL)
	if err != nil && m.classifyError(err) != errorTransient {
		return errTypeKept
	}
	return err
}

const (
	// mysqlFixZone replaces the session's zone by its current offset. NOW() stays the same,
	// and no TIMESTAMP is ambiguous at the end of daylight saving.
	mysqlFixZone      = "SET @datastash_zone = @@time_zone, time_zone = CONCAT(IF(NOW() < UTC_TIMESTAMP(), '', '+'), TIME_FORMAT(TIMEDIFF(NOW(), UTC_TIMESTAMP()), '%H:%i'))"
	mysqlStagingTable = "_datastash_staged"
)

func (m *mySQL) load(ctx context.Context, to *target, rows [][]byte) (insertedCount int64, err error) {
	if slices.ContainsFunc(to.columns, func(i int) bool { return to.layout.columns[i].zoned }) {
		if err := execAll(ctx, m, mysqlFixZone); err != nil {
			return 0, err
		}
		defer func() { err = cmp.Or(err, execAll(ctx, m, "SET time_zone = @datastash_zone")) }()
	}
	if len(to.layout.key) == 0 {
		return 0, m.insertRows(ctx, to, rows, to.table.name, "")
	}
	if err := execAll(ctx, m, "SET @datastash_replaced = 0"); err != nil {
		return 0, err
	}
	if absent := to.listAbsentRequired(); len(absent) > 0 {
		err = m.upsertPartialRows(ctx, to, rows, absent)
	} else {
		err = m.insertRows(ctx, to, rows, to.table.name, formatMySQLUpsert(to))
	}
	var replacedCount int64
	if err == nil {
		err = m.conn.QueryRowContext(ctx, "SELECT @datastash_replaced").Scan(&replacedCount)
	}
	return int64(len(rows)) - replacedCount, err
}

// upsertPartialRows fills the absent columns from the stored rows, so that only a new key violates NOT NULL.
func (m *mySQL) upsertPartialRows(ctx context.Context, to *target, rows [][]byte, absent []int) error {
	table := to.table.name
	err := execAll(ctx, m, "DROP TEMPORARY TABLE IF EXISTS "+mysqlStagingTable,
		"CREATE TEMPORARY TABLE "+mysqlStagingTable+" ENGINE = InnoDB AS SELECT "+to.names()+" FROM "+table+" LIMIT 0")
	if err == nil {
		err = m.insertRows(ctx, to, rows, mysqlStagingTable, "")
	}
	if err != nil {
		return err
	}
	return execAll(ctx, m, "INSERT INTO "+table+" ("+to.names()+", "+to.each(absent, "@", ", ")+") SELECT incoming.*, "+to.each(absent, "existing.@", ", ")+
		" FROM "+mysqlStagingTable+" AS incoming LEFT JOIN "+table+" AS existing ON "+to.each(to.layout.key, "existing.@ = incoming.@", " AND ")+formatMySQLUpsert(to))
}

func (m *mySQL) insertRows(ctx context.Context, to *target, rows [][]byte, table, ending string) error {
	texts := map[int]string{}
	for len(rows) > 0 {
		n := statementRows(rows, min(512, math.MaxUint16/len(to.columns)))
		size := 0
		m.args = m.args[:0]
		for _, row := range rows[:n] {
			m.args, size = appendArguments(m.args, row), size+len(row)+4*len(to.columns)
		}
		if size+1024 > m.maxPacket {
			return errRowTooLarge
		}
		if texts[n] == "" {
			texts[n] = "INSERT INTO " + table + to.listValues(n) + ending
		}
		if _, err := m.execPrepared(ctx, texts[n], m.args); err != nil {
			return err
		}
		rows = rows[n:]
	}
	return nil
}

// formatMySQLUpsert returns a clause that also counts the replaced rows, which the
// affected rows do not tell from inserted ones if no value changes.
func formatMySQLUpsert(to *target) string {
	qualify := func(index int) string { return to.table.name + "." + schema.MySQL.Quote(to.layout.columns[index].name) }
	first := qualify(to.layout.key[0])
	condition, otherwise := "(@datastash_replaced := @datastash_replaced + 1) > 0", first
	if to.layout.otherUnique {
		// The clause fires for any unique index. If that was not the key's, a
		// subquery of two rows fails the statement before another row is changed.
		for _, index := range to.layout.key {
			condition += " AND " + qualify(index) + " <=> VALUES(" + qualify(index) + ")"
		}
		otherwise = "(SELECT " + first + " UNION ALL SELECT NULL)"
	}
	clause := " ON DUPLICATE KEY UPDATE " + first + " = IF(" + condition + ", " + first + ", " + otherwise + ")"
	for _, index := range to.others() {
		clause += ", " + qualify(index) + " = VALUES(" + qualify(index) + ")"
	}
	return clause
}

func appendArguments(args []any, row []byte) []any {
	for len(row) > 0 {
		switch row[0] {
		case tagNull:
			args, row = append(args, nil), row[1:]
		case tagInt:
			args, row = append(args, int64(be.Uint64(row[1:]))), row[9:]
		case tagFloat:
			args, row = append(args, math.Float64frombits(be.Uint64(row[1:]))), row[9:]
		default:
			end := 5 + int(be.Uint32(row[1:]))
			args, row = append(args, mem.String(row[5:end])), row[end:]
		}
	}
	return args
}
