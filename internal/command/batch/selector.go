package batch

import (
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"datastash/event"
	"datastash/internal/base/diag"
	"datastash/internal/base/mem"
	"datastash/internal/config/logstash"
	"datastash/internal/connector/sqlite"
	"datastash/plugin"
)

const kindSelector plugin.Kind = "batch selector"

type selectorOptions struct {
	Query   logstash.Value `opt:"query,required" doc:"One SQLite query. Each input is a table that has every column."`
	Columns []string       `opt:"columns,required" doc:"Names for the result's columns, by position."`
}

func init() {
	plugin.Register(kindSelector, plugin.Doc{Name: "sql", Summary: "Runs a query on the tables of the batch."},
		func(env *plugin.Env, o selectorOptions) (*selector, error) {
			if len(o.Columns) == 0 {
				return nil, plugin.BadOption("columns", "columns must name at least one column")
			}
			return &selector{Name: env.ID, Columns: o.Columns, query: o.Query}, nil
		})
}

// selector is a query with names for its columns. Its rows are a table for an
// output, or parameters for an input.
type selector struct {
	Name    string
	Columns []string

	query     logstash.Value
	statement *sqlite.Statement
}

// prepareQuery compiles the query. names are the tables and columns to suggest.
func (s *selector) prepareQuery(db *sqlite.DB, names []string) *diag.Problem {
	statement, rest, err := db.Prepare(s.query.Text)
	if bad, ok := errors.AsType[*sqlite.Error](err); ok {
		return s.explain(bad, names)
	}
	if statement == nil || !statement.IsQuery() {
		return diag.Errorf(s.query.Span, "the query of %s must be a SELECT", s.Name)
	}
	if second, _, err := db.Prepare(rest); second != nil || err != nil {
		return diag.Errorf(s.locate(len(s.query.Text)-len(strings.TrimSpace(rest))), "the query of %s must be one statement", s.Name).
			WithHint("join the steps with WITH")
	}
	if s.statement = statement; statement.CountColumns() < len(s.Columns) {
		return diag.Warnf(s.query.Span, "the query of %s gives %d of its %d columns", s.Name, statement.CountColumns(), len(s.Columns))
	}
	return nil
}

func (s *selector) explain(bad *sqlite.Error, names []string) *diag.Problem {
	what, name, _ := strings.Cut(bad.Message, ": ")
	offset := bad.Offset
	if offset < 0 && name != "" {
		offset = strings.Index(s.query.Text, name)
	}
	problem := diag.Errorf(s.locate(offset), "the query of %s: %s", s.Name, bad.Message)
	if what == "no such column" || what == "no such table" {
		problem.Suggest(name[strings.LastIndex(name, ".")+1:], names)
	}
	return problem
}

// locate finds the word at an offset of the query in the config, where YAML may
// have folded the query's lines.
func (s *selector) locate(offset int) diag.Span {
	span, query := s.query.Span, s.query.Text
	if offset < 0 || offset >= len(query) {
		return span
	}
	end := strings.IndexAny(query[offset:]+" ", " \n,;()'\"")
	word := query[offset : offset+max(end, 1)]
	at := span.Start
	for range strings.Count(query[:offset], word) + 1 {
		i := strings.Index(span.File.Text[at:], word)
		if i < 0 {
			return span
		}
		at += i + len(word)
	}
	return diag.Span{File: span.File, Start: at - len(word), End: at}
}

// selectRows returns the rows that are not all NULL, without surplus columns.
func (s *selector) selectRows() (rows [][]event.Value, err error) {
	var cells mem.Slab[event.Value]
	row := make([]event.Value, s.statement.CountColumns())
	err = s.statement.Run(nil, func() error {
		for i := range row {
			row[i] = s.readCell(i)
		}
		if slices.ContainsFunc(row, func(v event.Value) bool { return !v.IsNull() }) {
			kept := cells.Take(min(len(row), len(s.Columns)))
			copy(kept, row)
			rows = append(rows, kept)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("selector %s: %w", s.Name, err)
	}
	return rows, nil
}

// readCell copies a column of the current row. Bytes that are not UTF-8 become hexadecimal.
func (s *selector) readCell(index int) event.Value {
	v, _ := s.statement.ReadValue(index)
	text, isText := v.Str()
	if isText && !utf8.ValidString(text) {
		return event.String(hex.EncodeToString([]byte(text)))
	}
	return v.Detach()
}
