package sqldb

import (
	"context"
	"database/sql"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"datastash/event"
	"datastash/internal/base/retry"
	"datastash/internal/format/schema"
)

// ValueType says how Datum.Text is parsed.
type ValueType uint8

// The types of a Datum. An Array is written as Postgres does, {a,"b c",NULL}.
const (
	TypeNull ValueType = iota
	TypeText
	TypeNumber
	TypeBool // true starts with t or 1
	TypeTime // a date or a timestamp, if it can be parsed
	TypeBytes
	TypeTextArray
	TypeNumberArray
)

// Datum is one value of a result. Its Text is good until the next row.
type Datum struct {
	ValueType ValueType
	// OID is its type in Postgres, and 0 elsewhere.
	OID  uint32
	Text []byte
}

// Rows takes the result of a statement.
type Rows interface {
	// Start comes before the first row. After a broken connection it comes again,
	// and so do all rows.
	Start(columns []string) error
	Row(row []Datum) error
}

// OpenReader is Open for Read. It creates no file, and leaves the session's
// settings as the server has them.
func OpenReader(address Address, retrier *retry.Retrier) *DB {
	address.reading = true
	return Open(address, retrier)
}

// Read runs a statement in the database's own SQL, and hands on each row as it
// arrives, so that a result of any size takes little memory.
func (db *DB) Read(ctx context.Context, statement string, args []event.Value, to Rows) error {
	return db.do(ctx, func() error { return db.conn.read(ctx, statement, args, finalRows{to}) })
}

// ReadWithoutChanges is Read, but the server refuses a statement that writes. Close db afterwards.
func (db *DB) ReadWithoutChanges(ctx context.Context, statement string, args []event.Value, to Rows) error {
	setting := map[schema.Dialect]string{
		schema.Postgres: "BEGIN READ ONLY", schema.MySQL: "SET SESSION TRANSACTION READ ONLY", schema.SQLite: "PRAGMA query_only = 1",
	}[db.address.Dialect]
	return db.do(ctx, func() error {
		if err := execAll(ctx, db.conn, setting); err != nil {
			return err
		}
		return db.conn.read(ctx, statement, args, finalRows{to})
	})
}

// finalRows marks errors as none of the connection's.
type finalRows struct{ to Rows }

func final(err error) error {
	if err != nil {
		return &usageError{err}
	}
	return nil
}

func (f finalRows) Start(columns []string) error { return final(f.to.Start(columns)) }
func (f finalRows) Row(row []Datum) error        { return final(f.to.Row(row)) }

// textRows collects a result as text. NULL is empty.
type textRows [][]string

func (t *textRows) Start([]string) error { return nil }

func (t *textRows) Row(row []Datum) error {
	texts := make([]string, len(row))
	for i, d := range row {
		texts[i] = string(d.Text)
	}
	*t = append(*t, texts)
	return nil
}

// readAsText implements conn.query with conn.read.
func readAsText(ctx context.Context, c conn, sql string, args []string) ([][]string, error) {
	values := make([]event.Value, len(args))
	for i, arg := range args {
		values[i] = event.String(arg)
	}
	var rows textRows
	err := c.read(ctx, sql, values, &rows)
	return rows, err
}

func (p *postgres) read(ctx context.Context, statement string, args []event.Value, to Rows) error {
	const settings = "SET DateStyle = 'ISO'; SET bytea_output = 'hex'; SET extra_float_digits = 3"
	start, end := settings, []string(nil)
	if p.isPooled { // Only a transaction keeps the settings and the prepared statement in one session.
		start, end = "BEGIN; "+strings.ReplaceAll(settings, "SET", "SET LOCAL"), []string{"COMMIT"}
	}
	if err := execAll(ctx, p, start); err != nil {
		return err
	}
	values, types := make([][]byte, len(args)), make([]uint32, len(args))
	for i, arg := range args {
		if !arg.IsNull() {
			values[i], types[i] = arg.AppendText([]byte{}), postgresType(arg)
		}
	}
	// Preparing first gives the columns even of an empty result.
	prepared, err := p.Prepare(ctx, "", statement, types)
	if err != nil {
		return reword(err)
	}
	names, valueTypes := make([]string, len(prepared.Fields)), make([]ValueType, len(prepared.Fields))
	for i, f := range prepared.Fields {
		names[i], valueTypes[i] = f.Name, postgresValueType(f)
	}
	if err := startResult(to, names, func(i int) schema.Type { return getPostgresType(prepared.Fields[i]) }); err != nil {
		return err
	}
	result, row := p.ExecPrepared(ctx, "", values, nil, nil), make([]Datum, len(names))
	for result.NextRow() {
		for i, text := range result.Values() {
			if row[i] = (Datum{valueTypes[i], prepared.Fields[i].DataTypeOID, text}); text == nil {
				row[i].ValueType = TypeNull
			} else if valueTypes[i] == TypeBytes {
				row[i].Text, _ = hex.AppendDecode(text[:0], text[len(`\x`):]) // The server wrote it.
			}
		}
		if err := to.Row(row); err != nil {
			return err
		}
	}
	if _, err = result.Close(); err != nil {
		return reword(err)
	}
	return execAll(ctx, p, end...)
}

// postgresType is the OID that the value would have as a literal.
func postgresType(v event.Value) uint32 {
	const inferred, boolean, bigint, integer, numeric = 0, 16, 20, 23, 1700
	switch {
	case v.Kind() == event.KindInt && v.Int() >= math.MinInt32 && v.Int() <= math.MaxInt32:
		return integer
	case v.Kind() == event.KindInt:
		return bigint
	case v.IsNumber():
		return numeric
	case v.Kind() == event.KindBool:
		return boolean
	}
	return inferred
}

func postgresValueType(f pgconn.FieldDescription) ValueType {
	switch f.DataTypeOID {
	case 16:
		return TypeBool
	case 17:
		return TypeBytes
	case 20, 21, 23, 26, 700, 701, 1700: // integers, floats and numeric
		return TypeNumber
	case 1082, 1114, 1184:
		return TypeTime
	case 1005, 1007, 1016, 1021, 1022, 1231:
		return TypeNumberArray
	case 1009, 1014, 1015, 2951: // of text, char, varchar and uuid
		return TypeTextArray
	}
	return TypeText
}

func (m *mySQL) read(ctx context.Context, statement string, args []event.Value, to Rows) error {
	values := make([]any, len(args))
	for i, arg := range args {
		switch values[i] = arg.String(); arg.Kind() {
		case event.KindNull:
			values[i] = nil
		case event.KindInt:
			values[i] = arg.Int()
		case event.KindFloat:
			values[i] = arg.Float()
		case event.KindBool:
			values[i] = arg.Bool()
		case event.KindNumber:
			if n, err := strconv.ParseUint(arg.String(), 10, 64); err == nil {
				values[i] = n
			}
		}
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := m.conn.QueryContext(ctx, statement, values...)
	if err != nil {
		return err
	}
	defer rows.Close()
	if err = readMySQL(rows, to); err != nil {
		cancel() // or Close would read the rest
	}
	return err
}

func readMySQL(rows *sql.Rows, to Rows) error {
	types, err := rows.ColumnTypes()
	if err != nil {
		return err
	}
	names, cells, row := make([]string, len(types)), make([]any, len(types)), make([]Datum, len(types))
	for i, t := range types {
		names[i], cells[i] = t.Name(), &mysqlCell{to: &row[i], valueType: mysqlValueType(t.DatabaseTypeName()), bits: t.DatabaseTypeName() == "BIT"}
	}
	err = startResult(to, names, func(i int) schema.Type { return getMySQLType(types[i]) })
	for err == nil && rows.Next() {
		if err = rows.Scan(cells...); err == nil {
			err = to.Row(row)
		}
	}
	if err != nil {
		return err
	}
	return rows.Err()
}

func mysqlValueType(name string) ValueType {
	switch has := func(end string) bool { return strings.HasSuffix(name, end) }; {
	case has("INT") || has("DECIMAL") || has("FLOAT") || has("DOUBLE") || has("YEAR") || has("BIT"):
		return TypeNumber
	case has("BOOLEAN"):
		return TypeBool
	case has("DATE") || has("DATETIME") || has("TIMESTAMP"):
		return TypeTime
	case has("BLOB") || has("BINARY") || has("GEOMETRY") || has("VECTOR"):
		return TypeBytes
	}
	return TypeText
}

// mysqlCell is an sql.Scanner that fills a Datum.
type mysqlCell struct {
	to        *Datum
	valueType ValueType
	bits      bool
}

func (c *mysqlCell) Scan(value any) error {
	valueType, text := c.valueType, c.to.Text[:0]
	switch v := value.(type) {
	case nil:
		valueType = TypeNull
	case int64:
		text = strconv.AppendInt(text, v, 10)
	case uint64:
		text = strconv.AppendUint(text, v, 10)
	case float32:
		text = strconv.AppendFloat(text, float64(v), 'g', -1, 32)
	case float64:
		text = event.Float(v).AppendText(text)
	case bool:
		text = strconv.AppendBool(text, v)
	case time.Time: // with parseTime in the URL
		text = v.AppendFormat(text, time.RFC3339Nano)
	case []byte:
		if text = append(text, v...); c.bits {
			var wide [8]byte
			copy(wide[max(8-len(v), 0):], v)
			text = strconv.AppendUint(text[:0], binary.BigEndian.Uint64(wide[:]), 10)
		}
	default:
		return failf("the driver gave a value of the type %T", value)
	}
	*c.to = Datum{ValueType: valueType, Text: text}
	return nil
}

func (s *sqliteConn) read(ctx context.Context, text string, args []event.Value, to Rows) error {
	statement, err := s.db.PrepareCached(text)
	if err != nil {
		return err
	}
	parameters := make([]event.Value, len(args))
	for i, arg := range args {
		switch {
		case arg.IsNull():
		case arg.Kind() == event.KindInt || arg.Kind() == event.KindBool:
			parameters[i] = event.Int(arg.Int())
		case arg.IsNumber():
			parameters[i] = event.Float(arg.Float())
		default:
			parameters[i] = event.String(arg.String())
		}
	}
	width := statement.CountColumns()
	names, declared, row := make([]string, width), make([]storage, width), make([]Datum, width)
	for i := range width {
		name, declaredType := statement.DescribeColumn(i)
		names[i], declared[i] = name, sqliteColumn(name, declaredType).storage
	}
	if err := startResult(to, names, func(i int) schema.Type { return schema.Type{Kind: (&column{storage: declared[i]}).kind()} }); err != nil {
		return err
	}
	return statement.Run(parameters, func() error {
		if err := ctx.Err(); err != nil {
			return err
		}
		for i := range row {
			v, isBlob := statement.ReadValue(i)
			row[i] = Datum{ValueType: sqliteValueType(v, isBlob, declared[i]), Text: v.AppendText(row[i].Text[:0])}
		}
		return to.Row(row)
	})
}

// sqliteValueType depends on v as well as on declared, since any column can hold any type.
func sqliteValueType(v event.Value, isBlob bool, declared storage) ValueType {
	switch {
	case v.IsNull():
		return TypeNull
	case v.Kind() == event.KindInt && declared == asBool && v.Int()>>1 == 0:
		return TypeBool
	case v.IsNumber():
		return TypeNumber
	case isBlob:
		return TypeBytes
	case declared == asDate || declared == asTimestamp:
		return TypeTime
	}
	return TypeText
}
