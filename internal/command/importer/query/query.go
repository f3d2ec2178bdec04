// Package query makes the result of an SQL query the source of an import.
package query

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"datastash/event"
	"datastash/internal/base/mem"
	"datastash/internal/connector/sqldb"
	"datastash/internal/connector/sqlpoll"
	"datastash/internal/format"
	"datastash/internal/format/resultset"
	"datastash/internal/format/schema"
	"datastash/internal/storage"
)

// Options say what to read from a database. At most one is set.
type Options struct {
	SQL string
	// Table may start with a schema and a dot.
	Table string
}

// IsSet reports whether the sources are databases.
func (o *Options) IsSet() bool { return o.SQL+o.Table != "" }

// Check refuses sources that are databases without a query, and the reverse.
func (o *Options) Check(sources []string) error {
	if o.SQL != "" && o.Table != "" {
		return errors.New("give either --query or --source-table")
	}
	for _, source := range sources {
		isDatabase := !storage.IsURL(source) && sqldb.IsAddress(source)
		switch _, err := sqldb.ParseAddress(source); {
		case o.IsSet() && err != nil:
			return fmt.Errorf("with --query or --source-table, %w", err)
		case !o.IsSet() && isDatabase && !strings.ContainsAny(source, "*!"):
			return errors.New("a database as the source needs --query SQL or --source-table NAME")
		}
	}
	return nil
}

// Result is the rows of a query, which wait in a temporary file.
type Result struct {
	Object *storage.Object
	Reader format.Reader
}

// Run runs the query on the database at location. With incrementalColumn, it
// reads the rows from watermark on, which is empty at first.
func (o *Options) Run(ctx context.Context, location, incrementalColumn string, watermark *sqlpoll.Watermark) (Result, error) {
	address, err := sqldb.ParseAddress(location)
	if err != nil {
		return Result{}, err
	}
	sql, args := o.SQL, []event.Value(nil)
	if o.Table != "" {
		sql = "SELECT * FROM " + quoteTable(address.Dialect, o.Table)
	}
	if o.Table != "" && incrementalColumn != "" {
		column := address.Dialect.Quote(incrementalColumn)
		sql += " WHERE " + column + " > :" + sqlpoll.ImportLastValue + " ORDER BY " + column
	}
	if incrementalColumn != "" {
		if sql, args, err = watermark.BindQuery(address.Dialect, sql); err != nil {
			return Result{}, fmt.Errorf("--query: %w", err)
		}
	}
	db := sqldb.OpenReader(address, nil)
	defer db.Close()
	w := new(writer)
	if err = db.ReadWithoutChanges(ctx, sql, args, w); err == nil {
		err = w.out.Flush()
	}
	if err == nil && len(w.columns) == 0 {
		err = errors.New("--query: the statement gives no columns; write a SELECT")
	}
	if err != nil {
		w.discard()
		return Result{}, err
	}
	object, err := storage.NewSpooledObject(ctx, address.String(), "", w.spool)
	return Result{object, resultset.NewReader(w.columns)}, err
}

func quoteTable(dialect schema.Dialect, name string) string {
	if schemaName, table, isQualified := strings.Cut(name, "."); isQualified && dialect != schema.SQLite {
		return dialect.Quote(schemaName) + "." + dialect.Quote(table)
	}
	return dialect.Quote(name)
}

// Identify names the query on the database at location in a load's history, without secrets.
func (o *Options) Identify(location string) string {
	address, _ := sqldb.ParseAddress(location) // Check has parsed it
	name := address.String()
	if address.Path != "" {
		name, _ = filepath.Abs(address.Path)
	}
	return fmt.Sprintf("%s %.8x", name, sha256.Sum256([]byte(cmp.Or(o.SQL, o.Table))))
}

// writer copies a result as package resultset reads it.
type writer struct {
	spool   *storage.Spooled
	out     *bufio.Writer
	columns []format.Column
	// prefixes has the JSON before each column's value.
	prefixes []string
}

func (w *writer) discard() {
	if w.spool != nil {
		w.spool.Close()
	}
}

func (w *writer) Start(names []string) (err error) {
	w.discard()
	*w = writer{}
	for i, key := range format.UniqueNames(names) {
		separator := ","
		if i == 0 {
			separator = "{"
		}
		w.columns = append(w.columns, format.Column{Key: key, Name: names[i]})
		w.prefixes = append(w.prefixes, separator+string(event.AppendJSONString(nil, key))+":")
	}
	w.spool, err = storage.NewSpool()
	w.out = bufio.NewWriterSize(w.spool, 256<<10)
	return err
}

func (w *writer) DeclareTypes(types []schema.Type) {
	for i, t := range types {
		w.columns[i].Type = t
	}
}

func (w *writer) Row(row []sqldb.Datum) error {
	data := w.out.AvailableBuffer()
	for i, datum := range row {
		data = appendValue(append(data, w.prefixes[i]...), datum, w.columns[i].Type)
	}
	_, err := w.out.Write(append(data, "}\n"...))
	return err
}

func appendValue(dst []byte, datum sqldb.Datum, declared schema.Type) []byte {
	text := mem.String(datum.Text)
	switch datum.ValueType {
	case sqldb.TypeNull:
		return append(dst, "null"...)
	case sqldb.TypeBool:
		return strconv.AppendBool(dst, text[0] == 't' || text[0] == '1')
	case sqldb.TypeBytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), datum.Text), '"')
	case sqldb.TypeNumber:
		if declared.Kind != schema.Decimal && resultset.IsJSONNumber(text) {
			return append(dst, text...)
		}
	case sqldb.TypeTime:
		var cell schema.Cell
		if new(schema.Format).Read(&cell, text); cell.Kind.IsTime() {
			return append(cell.AppendText(append(dst, '"')), '"')
		}
	case sqldb.TypeText:
		if value := jsontext.Value(datum.Text); declared.Nested && value.Compact() == nil {
			return append(dst, value...)
		}
	}
	if !mem.ValidUTF8(text) { // which the reader rejects, instead of changing it
		return append(append(append(dst, '"'), strings.ReplaceAll(text, "\n", `\n`)...), '"')
	}
	return event.AppendJSONString(dst, text)
}
